import numpy as np
import pytest

from adjudge_models.blocks import by_blocks


@pytest.mark.parametrize("rows", [0, 1, 10, 11, 30, 95])
def test_every_row_is_worked_on_once_and_no_slice_runs_past_the_end(rows):
    parts = []
    by_blocks(rows, parts.append, size=10)
    visits = np.concatenate([np.arange(part.start, part.stop) for part in parts])
    assert sorted(visits) == list(range(rows))
    assert max(part.stop - part.start for part in parts) <= 10


def test_an_error_in_any_block_reaches_the_caller():
    def work(part):
        if part.start == 20:
            raise MemoryError

    with pytest.raises(MemoryError):
        by_blocks(50, work, size=10)
