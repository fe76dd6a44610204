"""Seeded synthetic tables with what real ones have: skew, gaps, rare labels and noise."""

from typing import Any

import numpy as np

from adjudge_models.arrays import Array, Flags, Floats
from adjudge_models.numerics.losses import sigmoid

Records = list[dict[str, Any]]

# How common each fault is, then how it shifts temperature, vibration, pressure and current.
_PUMP_FAULTS = {
    "worn bearing": (0.30, 9, 2.6, 0.0, 0.6),
    "cavitation": (0.22, 1, 1.9, -1.1, -0.7),
    "clogged filter": (0.22, 3, 0.2, -1.4, -1.6),
    "seal leak": (0.16, 0, 0.1, -0.7, 0.1),
    "motor overload": (0.10, 17, 0.6, 0.2, 3.2),
}


def credit_table(rows: int = 4000, seed: int = 0) -> Records:
    """Loans, with `outcome` either `repaid` or `default`."""
    rng = np.random.default_rng(seed)
    strain = rng.normal(size=rows)  # Never shown, but behind several columns.
    age = np.clip(19 + rng.gamma(3.2, 6.5, rows), 19, 80).astype(int)
    income = rng.lognormal(10.7 + 0.006 * (age - 40) - 0.1 * strain, 0.45).round(-2)
    amount = np.clip(income * rng.lognormal(-1.6, 0.6, rows), 500, 60_000).round(-2)
    term = rng.choice([12, 24, 36, 60], rows, p=[0.15, 0.25, 0.4, 0.2])
    employed = np.minimum(rng.exponential(6, rows), age - 18).round(1)
    utilisation = sigmoid(0.9 * strain + rng.normal(-0.4, 0.9, rows)).round(2)
    late = rng.poisson(np.exp(0.7 * strain - 1.1))
    housing = rng.choice(["rent", "mortgage", "own"], rows, p=[0.42, 0.43, 0.15])
    purpose = rng.choice(
        ["car", "home", "debt", "education", "business"], rows, p=[0.27, 0.2, 0.35, 0.1, 0.08]
    )
    defaulted = rng.random(rows) < sigmoid(
        -4.2
        + 2.6 * utilisation**2
        + 0.55 * np.minimum(late, 4)
        + 2.4 * amount / income
        + 0.012 * term
        - 0.35 * np.log1p(employed)
        + 0.35 * (housing == "rent")
        + 0.9 * ((purpose == "business") & (employed < 3))
        + 0.3 * strain
    )
    return _records(
        age=age,
        income=income,
        amount=amount,
        term_months=term,
        years_employed=_blank(employed, rng.random(rows) < 0.06),
        card_utilisation=utilisation,
        late_payments=late,
        housing=housing,
        purpose=purpose,
        outcome=np.where(defaulted, "default", "repaid"),
    )


def fraud_table(rows: int = 8000, seed: int = 0) -> Records:
    """Card payments, with `status` either `genuine` or, for about 3%, `fraud`."""
    rng = np.random.default_rng(seed)
    fraud = rng.random(rows) < 0.03
    careless = fraud & (rng.random(rows) < 0.85)  # The rest look like anyone's payments.
    testing_card = careless & (rng.random(rows) < 0.3)
    online = rng.random(rows) < np.where(careless, 0.85, 0.35)
    typical = np.select([testing_card, careless], [0.7, 5.2], 3.5)
    merchants = ["grocery", "fuel", "restaurant", "travel", "electronics", "gift cards"]
    return _records(
        amount=(0.5 + rng.lognormal(typical, 1.0)).round(2),
        hour=rng.normal(np.where(careless, 25, 14), 4.5).astype(int) % 24,
        channel=np.where(online, "online", rng.choice(["chip", "contactless"], rows)),
        merchant=np.where(
            careless,
            rng.choice(merchants, rows, p=[0.08, 0.1, 0.05, 0.17, 0.35, 0.25]),
            rng.choice(merchants, rows, p=[0.36, 0.18, 0.25, 0.08, 0.1, 0.03]),
        ),
        km_from_home=_blank(rng.lognormal(np.where(careless, 4.5, 2), 1.3).round(1), online),
        payments_last_hour=rng.poisson(np.select([testing_card, careless], [4, 1.2], 0.3)),
        new_device=np.where(rng.random(rows) < np.where(careless, 0.6, 0.07), "yes", "no"),
        status=np.where(fraud, "fraud", "genuine"),
    )


def diagnosis_table(rows: int = 2000, seed: int = 0) -> Records:
    """Readings from failing pumps, with the `cause` that the repair found."""
    rng = np.random.default_rng(seed)
    profiles = np.array(list(_PUMP_FAULTS.values()))
    fault = rng.choice(len(profiles), rows, p=profiles[:, 0])
    cause = np.array(list(_PUMP_FAULTS))[fault]
    heat, shake, pressure, current = profiles[fault, 1:].T * rng.gamma(6, 1 / 6, rows)
    large = rng.random(rows) < 0.4
    usual_noise = np.select(
        [cause == "worn bearing", cause == "cavitation"], ["grinding", "rattling"], "none"
    )
    any_noise = rng.choice(["none", "grinding", "rattling", "humming"], rows)
    dripping = rng.random(rows) < np.where(cause == "seal leak", 0.75, 0.06)
    return _records(
        pump=np.where(large, "large", "small"),
        temperature=rng.normal(58 + heat, 5).round(1),
        vibration=_blank(
            (rng.lognormal(0.7, 0.35, rows) + shake).round(2), rng.random(rows) < 0.08
        ),
        pressure=rng.normal(5 + 1.5 * large + pressure, 0.45).round(2),
        current=rng.normal(11 + 6 * large + current, 0.9).round(1),
        noise=np.where(rng.random(rows) < 0.6, usual_noise, any_noise),
        dripping=np.where(dripping, "yes", "no"),
        cause=cause,
    )


def _blank(values: Floats, missing: Flags) -> Array:
    cells = values.astype(object)
    cells[missing] = None
    return cells


def _records(**columns: Array) -> Records:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
