"""The one error that the package raises on purpose."""

from collections.abc import Iterable
from typing import NotRequired

from typing_extensions import TypedDict


class Fault(TypedDict):
    """One thing wrong with the input: where it is, and what to do about it."""

    row: NotRequired[int]
    field: NotRequired[str]
    message: str


class Notice(TypedDict):
    """A warning. `field` is the column concerned, if there is one."""

    field: str | None
    code: str
    message: str


class InputError(ValueError):
    """A table, record or recipe that cannot be used. The message names the remedy."""

    def __init__(self, message: str, faults: Iterable[Fault] = ()) -> None:
        super().__init__(message)
        self.faults = list(faults)

    @classmethod
    def at(cls, field: str, message: str) -> "InputError":
        """The error for one column or setting."""
        return cls(f"{field}: {message}", [Fault(field=field, message=message)])


class ContradictionError(InputError):
    """A row that cannot be learned with those before it. `problem` follows the row's name."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(f"A row {problem}")
        self.row, self.problem = row, problem

    def __reduce__(self) -> tuple[type["ContradictionError"], tuple[int, str]]:
        return ContradictionError, (self.row, self.problem)


def notice(code: str, message: str, field: str | None = None) -> Notice:
    return {"field": field, "code": code, "message": message}
