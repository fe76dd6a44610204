"""Which spellings of a column are one label, and which mean that it is missing."""

import numpy as np

from adjudge_models.arrays import Flags, Floats, Ints
from adjudge_models.columns import spelling
from adjudge_models.columns.bulk import among, label_keys
from adjudge_models.columns.cells import Cells
from adjudge_models.columns.column import LabelColumn, are_two_letter_codes


def read_labels(name: str, cells: Cells, folded: list[str]) -> tuple[LabelColumn, Floats, bool]:
    """The column, each cell's code, and whether it looks like free text. All cells are spelled."""
    keys = label_keys(folded)
    distinct = set(keys)
    marks = _label_marks(distinct)
    keys = _merge_yes_and_no(keys, distinct, marks)
    meanings, best = _label_codes(keys, marks, cells)
    values = cells.read(meanings)
    sizes = np.bincount(values[~np.isnan(values)].astype(np.int64), minlength=len(best))
    column = LabelColumn(
        name=name,
        has_missing=bool(sizes.sum() < len(values)),
        marks=sorted(marks),
        labels=np.array([text.strip() for text in cells.spellings], object)[best].tolist(),
        is_closed=bool(len(best) <= 50 and (sizes == 1).sum() < 0.01 * len(values)),
    )
    is_varied = len(best) > sizes.sum() / 2
    is_text = is_varied and sizes[_are_wordy(keys)[best]].sum() > sizes.sum() / 2
    return column, values, bool(is_text)


def _are_wordy(keys: list[str]) -> Flags:
    """Whether each has several words, with spaces between them or in a script that has none."""
    if (joined := "".join(keys)).isascii() and " " not in joined:
        return np.zeros(len(keys), bool)
    return np.array([" " in key or len(spelling.UNSPACED.findall(key)) > 6 for key in keys], bool)


def _label_codes(keys: list[str], marks: set[str], cells: Cells) -> tuple[Floats, Ints]:
    """The code of each spelling, and the commonest spelling of each code."""
    counts = cells.counts
    used = np.flatnonzero(~among(keys, marks) & (counts > 0)).tolist()
    # Codes follow the sorted keys, so the order of the rows changes nothing.
    order = np.array(sorted(used, key=keys.__getitem__), np.int64)
    in_order, is_first = np.array(keys, object)[order], np.ones(len(order), bool)
    is_first[1:] = in_order[1:] != in_order[:-1]
    codes, best = np.cumsum(is_first) - 1, order[is_first]
    for code, rival in zip(codes[~is_first].tolist(), order[~is_first].tolist(), strict=True):
        best[code] = min(best[code], rival, key=lambda i: (-counts[i], cells.spellings[i]))
    meanings = np.full(len(keys), np.nan)
    meanings[order] = codes
    return meanings, best


def _label_marks(keys: set[str]) -> set[str]:
    marks = keys & (spelling.MISSING | spelling.NOT_A_NUMBER | spelling.SPREADSHEET_ERRORS)
    if "na" in marks and are_two_letter_codes(list(keys - marks)):
        marks.remove("na")
    return marks - {"-", "--"} if "+" in keys else marks


def _merge_yes_and_no(keys: list[str], distinct: set[str], marks: set[str]) -> list[str]:
    """`Y`, `yes` and `TRUE` are one label in a column that holds little but such answers."""
    if not (distinct & spelling.YES and distinct & spelling.NO):
        return keys
    others = distinct - marks - spelling.YES - spelling.NO
    letters_too = not others or (len(others) == 1 and len(next(iter(others))) > 1)
    same = {
        word: answer
        for answer, words in (("yes", spelling.YES), ("no", spelling.NO))
        for word in words
        if letters_too or len(word) > 1
    }
    return [same.get(key, key) for key in keys]
