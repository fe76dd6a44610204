import numpy as np
import pandas as pd
import pytest

from adjudge_models import Cells
from adjudge_models.columns.inference import read_column
from adjudge_models.columns.table import Table
from adjudge_models.encoders.fitting import fit_encoder
from adjudge_models.encoders.lesson import Lesson
from adjudge_models.encoders.steps import Source
from adjudge_models.numerics.encoding import Take


def lesson_of(values, target=None):
    typed = read_column("x", Cells.of(values))
    target = np.arange(len(values)) % 2 * 1.0 if target is None else target
    return Lesson(
        Table([typed.column], typed.values[:, None].copy()), target, np.ones(len(values)), 2
    )


def test_a_missing_number_is_flagged_and_never_a_silent_zero():
    _, examples = fit_encoder(lesson_of([1, 3, None]), "scaled", 0)
    assert examples.design.dense.tolist() == [[-1, 0], [1, 0], [0, 1]]


def test_ranks_ignore_how_far_an_outlier_lies():
    near, far = (fit_encoder(lesson_of([1, 2, 3, 4, last]), "ranked", 0)[1] for last in (5, 1e9))
    assert near.design.dense.tolist() == far.design.dense.tolist()


def test_target_means_do_not_leak_a_rows_own_answer():
    rng = np.random.default_rng(0)
    target = rng.integers(0, 2, 4000) * 1.0
    lesson = lesson_of([f"shop {code}" for code in rng.integers(0, 2000, 4000)], target)
    encoder, examples = fit_encoder(lesson, "native", 0)
    assert abs(np.corrcoef(examples.design.dense[:, 0], target)[0, 1]) < 0.1
    assert np.corrcoef(encoder.transform(lesson.table).dense[:, 0], target)[0, 1] > 0.5


def test_many_labels_become_sparse_flags():
    _, examples = fit_encoder(lesson_of([f"shop {i % 100}" for i in range(300)]), "scaled", 0)
    assert examples.design.sparse.sum(axis=1).tolist() == [1] * 300


@pytest.mark.parametrize("take", [Take.WEEKDAY, Take.MONTH, Take.HOUR])
def test_parts_of_a_date_match_pandas(take):
    seconds = np.random.default_rng(0).integers(-2e9, 4e9, 5000)
    dates = pd.to_datetime(seconds, unit="s")
    expected = {Take.WEEKDAY: dates.day_of_week, Take.MONTH: dates.month - 1, Take.HOUR: dates.hour}
    parts = Source("part", 0, 0, take, []).values(Table([], seconds[:, None] * 1.0))
    assert parts.tolist() == expected[take].tolist()
