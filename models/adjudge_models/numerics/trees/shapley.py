"""Exact path-dependent Shapley values of trees, by quadrature.

For a feature on a leaf's path, let z be the share of training rows that pass its tests, and o be
1 if this row passes them. With q = z (1 - t) + o t, the leaf gives the feature its value times
the integral over [0, 1] of (o - z) / q times the product of all the path's q. That is a
polynomial, which Gauss-Legendre points integrate exactly, one point in each vector lane.
Products go down the tree and sums come up, so the work is linear in the number of leaves.
Where a feature is tested again, the later edge cancels the earlier one's terms.
"""

from typing import NamedTuple

import numpy as np

from adjudge_models.arrays import Array, Floats, Ints
from adjudge_models.numerics.compiled import kernel
from adjudge_models.numerics.intrinsics import (
    LANES,
    Pointer,
    at,
    load_lanes,
    routine,
    spread,
    store_lanes,
)
from adjudge_models.numerics.trees.masks import leaf_ranges
from adjudge_models.numerics.trees.trees import Trees
from adjudge_models.numerics.trees.walking import FEATURE, goes_right, read_row

# Split s of a tree has edges 2s + 1 (left) and 2s + 2. Edge 0 leads to the root.
_INTO, _EARLIER, _LEFT, _RIGHT = 0, 1, 2, 3
_CHUNK = 16


class Edges(NamedTuple):
    most_splits: int
    links: Array
    """For each split: the edge into it, the last edge above it on the same feature (or 0), and
    each of its own edges' row of `factors`."""
    shares: Floats
    """For each split, the z of its two edges."""
    factors: Floats
    """The leaves' values, then a row of ones for the edges that end at a split."""
    rule: Floats
    """Groups of LANES points, each followed by their weights."""


def build_edges(trees: Trees) -> Edges:
    """For trees that are not symmetric."""
    lefts = trees.left_leaves.astype(np.int64)
    ranges = leaf_ranges(lefts, trees.split_starts)
    features, covers = trees.features.astype(np.int64), trees.covers.astype(np.float64)
    links, shares, most_features = _link(trees.split_starts, features, lefts, ranges, covers)
    groups = max(1, -(-most_features // (2 * LANES)))
    points, weights = np.polynomial.legendre.leggauss(groups * LANES)
    rule = np.hstack([(points.reshape(groups, -1) + 1) / 2, weights.reshape(groups, -1) / 2])
    factors = np.vstack([trees.values, np.ones(trees.values.shape[1])])
    return Edges(int(trees.split_counts.max(initial=0)), links, shares, factors, rule)


@kernel
def _link(
    split_starts: Ints, features: Ints, left_leaves: Ints, ranges: Ints, covers: Floats
) -> tuple[Array, Floats, int]:
    """Also finds the most distinct features on any path."""
    links, shares = np.zeros((len(features), 4), np.int32), np.empty((len(features), 2))
    distinct = np.zeros(len(features) + 1, np.int64)
    for tree in range(len(split_starts) - 1):
        start = split_starts[tree]
        for split in range(start, split_starts[tree + 1]):
            earlier = links[split, _INTO]
            above = distinct[start + (earlier - 1) // 2] if earlier else 0
            while earlier and features[start + (earlier - 1) // 2] != features[split]:
                earlier = links[start + (earlier - 1) // 2, _INTO]
            links[split, _EARLIER], distinct[split] = earlier, above + (earlier == 0)
            passed = at(shares, 2 * start)[earlier - 1] if earlier else 1.0
            first, end = start + tree + ranges[split, 0], start + tree + ranges[split, 1]
            middle, cover = first + left_leaves[split], covers[first:end].sum()
            for side, low, high in ((0, first, middle), (1, middle, end)):
                shares[split, side] = passed * covers[low:high].sum() / cover
                links[split, _LEFT + side] = low if high - low == 1 else len(covers)
                if high - low > 1:
                    child = split + (left_leaves[split] if side else 1)
                    links[child, _INTO] = 2 * (split - start) + 1 + side
    return links, shares, distinct.max()


@kernel
def add_contributions(
    dense: Floats,
    outputs: Ints,
    out: Floats,
    levels: Ints,
    split_starts: Ints,
    splits: Array,
    thresholds: Floats,
    sets: Array,
    most_splits: int,
    links: Array,
    shares: Floats,
    factors: Floats,
    rule: Floats,
) -> None:
    width, chunk = len(levels), min(_CHUNK, len(dense))
    numbers, bits = np.empty(chunk * width), np.empty(chunk * width, np.int64)
    edges = 2 * most_splits + 1
    passes = np.empty(edges)
    room = np.empty((3 * edges + chunk * width + 1) * LANES)
    state = at(room, -(np.int64(room.ctypes.data) // 8) % LANES)  # On a cache line's boundary.
    totals = at(state, 3 * edges * LANES)
    for first in range(0, len(dense), _CHUNK):
        count = min(_CHUNK, len(dense) - first)
        for row in range(count):
            place = row * width
            read_row(at(dense, first * width + place), levels, at(numbers, place), at(bits, place))
        for group in range(len(rule)):
            for i in range(count * width * LANES):
                totals[i] = 0
            for tree in range(len(split_starts) - 1):
                start, size = split_starts[tree], split_starts[tree + 1] - split_starts[tree]
                own_splits, own_links = at(splits, 3 * start), at(links, 4 * start)
                for row in range(count):
                    _descend(
                        size,
                        own_splits,
                        at(thresholds, start),
                        at(sets, 0),
                        own_links,
                        at(shares, 2 * start),
                        at(numbers, row * width),
                        at(bits, row * width),
                        at(rule, 2 * LANES * group),
                        at(passes, 0),
                        state,
                    )
                    _ascend(
                        size,
                        own_splits,
                        own_links,
                        at(factors, outputs[first + row]),
                        factors.shape[1],
                        state,
                        at(totals, row * width * LANES),
                    )
            for cell in range(count * width):
                for lane in range(LANES):
                    at(out, first * width)[cell] += (
                        totals[cell * LANES + lane] * rule[group, LANES + lane]
                    )


@routine
def _descend(
    size: int,
    splits: Pointer,
    thresholds: Pointer,
    sets: Pointer,
    links: Pointer,
    shares: Pointer,
    numbers: Pointer,
    bits: Pointer,
    points: Pointer,
    passes: Pointer,
    state: Pointer,
) -> None:
    """Give each edge three vectors: the product of q down to it, 1 / q, and (o - z) / q."""
    one, t = spread(1.0), load_lanes(points, 0)
    passes[0] = 1.0
    store_lanes(state, 0, one)
    store_lanes(state, 1, one)
    store_lanes(state, 2, spread(0.0))
    for split in range(size):
        into, earlier = links[4 * split + _INTO], links[4 * split + _EARLIER]
        right = goes_right(at(splits, 3 * split), thresholds[split], sets, numbers, bits)
        left_edge, right_edge = 2 * split + 1, 2 * split + 2
        right_passes = passes[right_edge] = passes[earlier] * right
        left_passes = passes[left_edge] = passes[earlier] - right_passes
        left_share, right_share = spread(shares[2 * split]), spread(shares[2 * split + 1])
        left_q = left_share * (one - t) + spread(left_passes) * t
        right_q = right_share * (one - t) + spread(right_passes) * t
        both = one / (left_q * right_q)  # One division serves both edges.
        left_inverse, right_inverse = both * right_q, both * left_q
        others = load_lanes(state, 3 * into) * load_lanes(state, 3 * earlier + 1)
        store_lanes(state, 3 * left_edge, others * left_q)
        store_lanes(state, 3 * left_edge + 1, left_inverse)
        store_lanes(state, 3 * left_edge + 2, (spread(left_passes) - left_share) * left_inverse)
        store_lanes(state, 3 * right_edge, others * right_q)
        store_lanes(state, 3 * right_edge + 1, right_inverse)
        store_lanes(state, 3 * right_edge + 2, (spread(right_passes) - right_share) * right_inverse)


@routine
def _ascend(
    size: int,
    splits: Pointer,
    links: Pointer,
    factors: Pointer,
    stride: int,
    state: Pointer,
    totals: Pointer,
) -> None:
    """Replace each edge's product with the sum, over the leaves below, of value times product."""
    for split in range(size - 1, -1, -1):
        link, left_edge, right_edge = at(links, 4 * split), 2 * split + 1, 2 * split + 2
        left = load_lanes(state, 3 * left_edge) * spread(factors[link[_LEFT] * stride])
        right = load_lanes(state, 3 * right_edge) * spread(factors[link[_RIGHT] * stride])
        both, feature = left + right, splits[3 * split + FEATURE]
        store_lanes(state, 3 * link[_INTO], both)
        gained = left * load_lanes(state, 3 * left_edge + 2)
        gained = gained + right * load_lanes(state, 3 * right_edge + 2)
        cancelled = both * load_lanes(state, 3 * link[_EARLIER] + 2)
        store_lanes(totals, feature, load_lanes(totals, feature) + (gained - cancelled))
