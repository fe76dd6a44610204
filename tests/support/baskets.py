"""Association rules from mlxtend, and ours in the same shape."""

import pandas as pd
import pytest
from mlxtend.frequent_patterns import association_rules, fpgrowth

BASKET = {"task": "basket", "basket": "basket", "item": "item"}


def assert_same_as_mlxtend(rules, frame, support, confidence, longest=None):
    flags = pd.crosstab(frame["basket"], frame["item"]) > 0
    itemsets = fpgrowth(flags, support, use_colnames=True, max_len=longest)
    # mlxtend divides shares, so rounding loses some rules that sit exactly on the threshold.
    theirs = association_rules(itemsets, len(flags), min_threshold=confidence - 1e-12)
    expected = {
        (r.antecedents, r.consequents): pytest.approx((r.support, r.confidence, r.lift))
        for r in theirs.itertuples()
    }
    found = {
        (frozenset(r["if"]), frozenset(r["then"])): (r["support"], r["confidence"], r["lift"])
        for r in rules
    }
    assert len(rules) == len(found) > 0
    assert found == expected
