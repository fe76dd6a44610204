"""Frequent itemsets, depth first: each set is counted only in the baskets that hold its prefix."""

import numpy as np

from adjudge_models.arrays import Ints
from adjudge_models.numerics.compiled import kernel

Itemset = tuple[int, ...]

_END = -1
_STEPS_ALWAYS_ALLOWED = 300_000_000
_STEPS_AN_ITEM = 500


class ExplosionError(Exception):
    """There are too many combinations to count."""


def frequent_itemsets(
    items: Ints, starts: Ints, fewest: int, longest: int, most: int
) -> dict[Itemset, int]:
    """How many baskets hold each set of up to `longest` items that is in `fewest` or more.

    Basket `b` is `items[starts[b]:starts[b + 1]]`, rising. So is each set.
    """
    tape = np.insert(items, starts[1:], _END)
    tally = np.zeros(items.max(initial=0) + 1, np.int64)
    steps_left = _STEPS_ALWAYS_ALLOWED + _STEPS_AN_ITEM * len(items)
    counts: dict[Itemset, int] = {}
    waiting: list[tuple[Itemset, Ints]] = [((), starts[:-1] + np.arange(len(starts) - 1))]
    while waiting:
        prefix, places = waiting.pop()
        goes_on = len(prefix) + 1 < longest
        added, sizes, onward, steps = _extend(tape, places, tally, fewest, goes_on)
        start = 0
        for item, size in zip(added.tolist(), sizes.tolist(), strict=True):
            counts[itemset := (*prefix, item)] = size
            if start + size < len(onward):  # nothing frequent follows the last item
                waiting.append((itemset, onward[start : start + size]))
            start += size
        steps_left -= steps
        if len(counts) > most or steps_left < 0:
            raise ExplosionError
    return counts


def _extend(
    tape: Ints, places: Ints, tally: Ints, fewest: int, goes_on: bool
) -> tuple[Ints, Ints, Ints, int]:
    """The frequent items from `places` to their baskets' ends, with counts and the places after.

    `tally` is scratch space, all zero before and after.
    """
    met, steps = _count(tape, places, tally, fewest)
    met.sort()
    sizes = tally[met]
    onward = _deliver(tape, places, tally, met) if goes_on and len(met) > 1 else places[:0]
    tally[met] = 0
    return met, sizes, onward, steps


@kernel
def _count(tape: Ints, places: Ints, tally: Ints, fewest: int) -> tuple[Ints, int]:
    """The frequent items, whose counts alone stay in `tally`, and how many items were read."""
    met, distinct, steps = np.empty(len(tally), np.int64), 0, 0
    for start in places:
        place = start
        while tape[place] != _END:
            if tally[tape[place]] == 0:
                met[distinct] = tape[place]
                distinct += 1
            tally[tape[place]] += 1
            place += 1
        steps += place - start
    frequent = 0
    for item in met[:distinct]:
        if tally[item] >= fewest:
            met[frequent] = item
            frequent += 1
        else:
            tally[item] = 0
    return met[:frequent], steps


@kernel
def _deliver(tape: Ints, places: Ints, tally: Ints, frequent: Ints) -> Ints:
    """The places just after each frequent item, one item's after another's."""
    # The tally now says where an item's next place goes, counted from 1 so that 0 stays "rare".
    total = 0
    for item in frequent:
        size = tally[item]
        tally[item] = total + 1
        total += size
    onward = np.empty(total, np.int64)
    for start in places:
        place = start
        while tape[place] != _END:
            if tally[tape[place]]:
                onward[tally[tape[place]] - 1] = place + 1
                tally[tape[place]] += 1
            place += 1
    return onward
