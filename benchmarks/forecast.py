"""`forecast` beside statsmodels' exponential smoothing, on the last steps of each series.

python benchmarks/forecast.py [--data DATA] [--seeds 20]

The peer is told the season, fits each trend with each kind of season, and keeps the lowest AICc.
Our time covers reading the columns, finding the season, the rolling-origin report and the fit.
Errors are mean absolute ones. Series are synthetic, but for car_sales.
"""

import argparse
import csv
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from statsmodels.tsa.holtwinters import ExponentialSmoothing

from adjudge_models import Sheet, parse_recipe, train
from adjudge_models.arrays import Floats
from adjudge_models.columns.cells import Cells

_HORIZON = _SEASON = 12


def shapes(length: int, seed: int) -> dict[str, Floats]:
    steps, random = np.arange(length), np.random.default_rng(seed)
    noise, shocks = random.normal(size=(2, length))
    wave = np.sin(steps * np.pi / 6) + 0.4 * random.normal(size=_SEASON)[steps % _SEASON]
    return {
        "trend": 50 + 0.5 * steps + 3 * noise,
        "additive": 100 + 0.3 * steps + 10 * wave + 3 * noise,
        "multiplicative": (100 + steps) * (1 + 0.2 * wave) * (1 + 0.03 * noise),
        "random walk": 500 + 3 * shocks.cumsum(),
        "wandering": 1_000 + 0.02 * shocks.cumsum().cumsum() + 10 * wave + 2 * noise,
        "reverting": 50 + np.convolve(shocks, 0.8 ** np.arange(40))[:length],
        "level shift": 100 + 30 * (steps > 0.7 * length) + 8 * wave + 3 * noise,
    }


def ours(values: Floats) -> Floats:
    months = (np.datetime64("1900-01") + np.arange(len(values))).astype(str)
    sheet = Sheet({"month": Cells.of(months.tolist()), "value": Cells.of(values.tolist())})
    recipe = parse_recipe({"task": "forecast", "target": "value", "time": "month"})
    pipeline = train(sheet, recipe).pipeline
    steps = pipeline.predict(pipeline.questions([], _HORIZON))
    return np.array([[step["value"], *step["interval"]] for step in steps]).T


def peer(values: Floats) -> Any:
    model = partial(ExponentialSmoothing, values, seasonal_periods=_SEASON)
    fits = [
        model(trend=trend, damped_trend=damped, seasonal=season).fit()
        for trend, damped in ((None, False), ("add", False), ("add", True))
        for season in (None, "add", "mul")
    ]
    return min(fits, key=lambda fit: fit.aicc).forecast(_HORIZON)


def timed(forecast: Callable[[Floats], Any], values: Floats) -> tuple[Any, float]:
    started = time.process_time()
    return forecast(values[:-_HORIZON]), time.process_time() - started


def compare(name: str, series: list[Floats]) -> None:
    rows = []
    for values in series:
        ((value, low, high), seconds), (rival, its) = timed(ours, values), timed(peer, values)
        truth = values[-_HORIZON:]
        errors = np.abs(value - truth).mean(), np.abs(rival - truth).mean()
        rows.append([*errors, np.mean((low <= truth) & (truth <= high)), seconds, its])
    error, rival, covered, seconds, its = np.mean(rows, axis=0)
    print(
        f"{name:22} error {error:8.2f} against {rival:8.2f}; 90% intervals hold {covered:.0%}; "
        f"{seconds:.3f} s, {its / seconds:.1f}x",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="statsmodels")
    ours(shapes(60, 0)["additive"])
    if options.data:
        with (options.data / "car_sales.csv").open() as file:
            sales = np.array([float(row["Sales"]) for row in csv.DictReader(file)])
        compare("car_sales", [sales[:end] for end in range(72, len(sales) + 1, 6)])
    for length in (120, 1_200):
        drawn = [shapes(length, seed) for seed in range(options.seeds)]
        for name in drawn[0]:
            compare(f"{name}, {length}", [series[name] for series in drawn])


if __name__ == "__main__":
    main()
