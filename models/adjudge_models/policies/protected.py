"""Columns whose name or labels evidently give an attribute that a lender may not score."""

from adjudge_models.columns.profile import ColumnProfile
from adjudge_models.columns.spelling import words_of

_NAMES = {
    "sex": ("sex", "gender", "male", "female"),
    "race or ethnicity": ("race", "ethnicity", "ethnic", "ethnicgroup", "hispanic", "caste"),
    "religion": ("religion", "religious"),
    "nationality": (
        *("nationality", "citizenship", "citizen", "birthplace", "foreign worker"),
        *("national origin", "native country", "country of birth", "country of origin"),
    ),
    "marital status": ("marital", "maritalstatus", "marriage", "married", "civil status"),
    "date of birth": ("dob", "birth", "birthdate", "birthday", "born"),
}
# Two of the words must appear, one being among those that can mean nothing else.
_LABELS = {
    "sex": ({"male", "female", "man", "woman", "men", "women", "mr", "mrs", "ms"}, set()),
    "race or ethnicity": (
        {"hispanic", "latino", "caucasian", "asian"},
        {"white", "black", "african"},
    ),
    "religion": (
        {"christian", "catholic", "protestant", "muslim", "jewish", "hindu", "buddhist", "sikh"},
        set(),
    ),
    "marital status": ({"married", "divorced", "widowed", "unmarried"}, {"single", "separated"}),
}
_AROUND_AGE = frozenset(
    {"applicant", "borrower", "customer", "client", "person", "holder", "cust", "co", "main"}
    | {"in", "years", "year", "yrs", "of", "at", "application", "group", "band", "range"}
)


def protected_attribute(column: ColumnProfile) -> str | None:
    name = f" {' '.join(words_of(column.name))} "
    for attribute, phrases in _NAMES.items():
        if any(f" {phrase} " in name for phrase in phrases):
            return attribute
    if column.type != "label" or (column.distinct or 0) > 20:
        return None
    labels = {label.casefold() for label in column.labels or ()}
    words = {word for label in labels for word in words_of(label)}
    for attribute, (certain, possible) in _LABELS.items():
        if words & certain and len(words & (certain | possible)) >= 2:
            return attribute
    return "sex" if {"m", "f"} <= labels <= {"m", "f", "u", "x", "o", "other", "unknown"} else None


def is_age(column: ColumnProfile) -> bool:
    """A person's age, and not that of an account or a car."""
    words = set(words_of(column.name))
    return "age" in words and words - {"age"} <= _AROUND_AGE
