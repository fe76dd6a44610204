import numpy as np
import pytest

from adjudge_models.evaluation.calibration import calibrate
from adjudge_models.numerics.losses import probabilities, sigmoid

ROWS = 20_000


def test_it_undoes_overconfidence_and_bias():
    rng = np.random.default_rng(0)
    truth = rng.normal(-1, 1.5, ROWS)
    target = (rng.random(ROWS) < sigmoid(truth)) * 1.0
    fitted = calibrate((2 * truth + 1)[None, :, None], target, np.ones(ROWS), 2)
    assert fitted.slopes == pytest.approx([0.5], abs=0.02)
    assert fitted.shifts == pytest.approx([-0.5], abs=0.05)


def test_a_model_that_points_the_wrong_way_gets_no_negative_slope():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=ROWS)
    target = (rng.random(ROWS) < sigmoid(truth)) * 1.0
    fitted = calibrate(
        np.stack([truth, -truth + rng.normal(size=ROWS)])[..., None], target, np.ones(ROWS), 2
    )
    assert fitted.slopes.min() >= 0
    assert fitted.slopes == pytest.approx([1, 0], abs=0.06)


def test_many_classes_get_one_temperature():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(ROWS, 4))
    target = (truth + rng.gumbel(size=truth.shape)).argmax(axis=1) * 1.0
    margins = (3 * truth + [1, 0, 0, -2])[None]
    calibrated = calibrate(margins, target, np.ones(ROWS), 4).apply(margins)
    assert np.abs(probabilities(calibrated) - probabilities(truth)).mean() < 0.01


def test_values_of_any_size_blend_by_their_errors():
    rng = np.random.default_rng(0)
    truth = 1e9 + 1e6 * rng.normal(size=ROWS)
    margins = np.stack([truth + rng.normal(0, spread, ROWS) for spread in (1e4, 2e4)])[..., None]
    assert calibrate(margins, truth, np.ones(ROWS), 0).slopes == pytest.approx([0.8, 0.2], abs=0.02)


def test_a_useless_model_of_a_rare_event_falls_back_on_the_base_rate():
    rng = np.random.default_rng(0)
    target = (np.arange(1000) < 5) * 1.0
    margins = rng.normal(-5.5, 1, (1, 1000, 1))
    calibrated = calibrate(margins, target, np.ones(1000), 2).apply(margins)
    assert sigmoid(calibrated).mean() == pytest.approx(0.005, abs=0.0007)
