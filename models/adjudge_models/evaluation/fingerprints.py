"""Recognises rows: those that repeat in a table, and those that a version was trained on."""

import numpy as np

from adjudge_models.arrays import Array, Flags, Floats
from adjudge_models.numerics.compiled import kernel
from adjudge_models.plain import stored

_SAMPLE = 2_000


@stored("fingerprints")
class Fingerprints:
    known: Array
    """A 64-bit hash of each distinct training row, in order."""
    rows: int
    are_telling: bool
    """False where columns have so few values that different cases often look the same."""

    @classmethod
    def of(cls, values: Floats, hashes: Array) -> "Fingerprints":
        # The chance that two unrelated rows agree, were the columns independent.
        agreement = 1.0
        for column in values[:: max(1, len(values) // _SAMPLE)].T:
            counts = np.unique(column, return_counts=True)[1]
            agreement *= float(counts @ counts) / len(column) ** 2
        ordered = np.sort(hashes)
        known = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        return cls(known, len(values), agreement * len(values) < 0.01)

    @property
    def repeats(self) -> int:
        """Rows that copy an earlier one, beyond what chance explains."""
        return self.rows - len(self.known) if self.are_telling else 0

    def match(self, values: Floats) -> Flags:
        hashes = hash_rows(np.ascontiguousarray(values))
        nearest = np.searchsorted(self.known, hashes).clip(max=len(self.known) - 1)
        matches: Flags = self.known[nearest] == hashes
        return matches

    def count_seen(self, values: Floats) -> int:
        matches = self.match(values)
        is_same_table = matches.all() and len(values) == self.rows
        return int(matches.sum()) if self.are_telling or is_same_table else 0


@kernel
def hash_rows(values: Floats) -> Array:
    hashes, bits = np.empty(len(values), np.uint64), values.view(np.uint64)
    for row in range(len(values)):
        mixed = np.uint64(1)
        for column in range(values.shape[1]):
            value = values[row, column]
            # NaN and zero each have more than one pattern of bits.
            cell = np.uint64(value != 0) if np.isnan(value) or value == 0 else bits[row, column]
            mixed = (mixed ^ cell ^ (cell >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(29)
        hashes[row] = mixed
    return hashes
