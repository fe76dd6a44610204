"""What the tasks with a target share: the way from a recipe and a sheet to a fitted predictor."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from adjudge_models.arrays import Floats
from adjudge_models.columns.cells import Sheet, find_column
from adjudge_models.columns.inference import read_column
from adjudge_models.columns.profile import ColumnProfile, Profile
from adjudge_models.columns.schema import Schema
from adjudge_models.columns.settings import ColumnSettings, ColumnType
from adjudge_models.encoders.lesson import Lesson
from adjudge_models.errors import InputError, Notice, notice
from adjudge_models.evaluation.splits import Plan, Splitter, Validation
from adjudge_models.fitting.auto import Auto
from adjudge_models.fitting.fit import Fitted, fit_predictor
from adjudge_models.learners import AnyLearner
from adjudge_models.learners.base import Goal
from adjudge_models.numerics.run import Run
from adjudge_models.tasks.base import Judge, Outcome, Recipe
from adjudge_models.tasks.roles import Roles, TrainingTable, assign_roles, column_settings
from adjudge_models.tasks.targets import read_column_of

FEWEST_ROWS = 4
_ROLE_TYPES = {"amount": ("number",), "weight": ("number",), "time": ("number", "date")}

Algorithm = Annotated[
    Auto | AnyLearner,
    Field(discriminator="name"),
    BeforeValidator(
        lambda given: {"name": given} if isinstance(given, str) else given,
        json_schema_input_type=str | Auto | AnyLearner,
    ),
]


@dataclass(frozen=True)
class Prepared:
    """A sheet made ready for a recipe."""

    source: TrainingTable
    roles: Roles
    schema: Schema
    lesson: Lesson
    plan: Plan
    notices: list[Notice]


class Supervised(Recipe, frozen=True):
    target_type: ClassVar[ColumnType]
    measures: ClassVar[tuple[str, ...]]

    target: str
    algorithm: Algorithm = Auto()
    audit: list[str] = Field(
        default=[], description="Columns that are reported on, but not scored."
    )
    amount: str | None = None
    time: str | None = Field(default=None, description="The report is on the newest rows.")
    group: str | None = Field(default=None, description="Rows of one group are held out together.")
    weight: str | None = Field(default=None, description="A sampling weight.")
    validation: Validation = Validation()

    @abstractmethod
    def _check_target(self, target: ColumnProfile) -> Goal: ...

    @abstractmethod
    def _answers(self, source: TrainingTable, name: str) -> tuple[Floats, int]:
        """The target for a learner, and the number of classes."""

    @abstractmethod
    def _conclude(self, prepared: Prepared, fitted: Fitted) -> tuple[Judge, dict[str, Any]]:
        """The judge, and its evaluation on the reported rows."""

    def check(self, profile: Profile) -> None:
        self._roles(profile.columns, profile.rows)

    def fit(self, sheet: Sheet, run: Run) -> Outcome:
        prepared = self.prepare(sheet)
        fitted = fit_predictor(prepared.lesson, self.algorithm, prepared.plan, run)
        judge, report = self._conclude(prepared, fitted)
        report |= {
            "warnings": prepared.notices + report["warnings"],
            "validation": {"method": prepared.plan.method, "training_rows": len(prepared.lesson)},
            "features": prepared.roles.scored,
            "left_out": prepared.roles.left_out,
            "tried": fitted.tried,
        }
        return Outcome(prepared.schema, judge, report)

    def prepare(self, sheet: Sheet) -> Prepared:
        target = find_column(self.target, sheet.columns, "target")
        settings = column_settings(self, list(sheet.columns))
        settings[target] = self._target_settings(settings.get(target, ColumnSettings()))
        sheet, notices = _rows_with_target(sheet, target, settings[target])
        source = TrainingTable.read(sheet, settings)
        roles = self._roles(source.profiles, sheet.rows)
        values = {role: source.typed[name].values for role, name in roles.named.items()}
        answers, classes = self._answers(source, target)
        clock = roles.named.get("time")
        lesson = Lesson(
            table=source.table(roles.scored),
            target=answers,
            weights=sampling_weights(values.get("weight"), sheet.rows),
            classes=classes,
            settings=roles.settings,
            clock=clock if clock in roles.scored and source.typed[clock].type == "date" else None,
        )
        splitter = Splitter(answers, classes, self.seed, values.get("time"), values.get("group"))
        plan = splitter.plan(self.validation)
        notices += source.notices(roles)
        return Prepared(source, roles, source.schema(roles), lesson, plan, notices)

    def _target_settings(self, given: ColumnSettings) -> ColumnSettings:
        if self.target_type == "number":
            return given
        return given.model_copy(update={"type": self.target_type})

    def _roles(self, columns: list[ColumnProfile], rows: int) -> Roles:
        named = {role: getattr(self, role) for role in ("target", "group", *_ROLE_TYPES)}
        by_name = {column.name: column for column in columns}
        target = by_name[find_column(self.target, by_name, "target")]
        if rows - target.missing < FEWEST_ROWS:
            message = (
                f"Only {rows - target.missing} rows have a value; {FEWEST_ROWS} are the least."
            )
            raise InputError.at("target", message)
        goal = self._check_target(target)
        roles = assign_roles(self, columns, named, self.audit)
        for role, name in roles.named.items():
            kind = roles.settings.get(name, ColumnSettings()).type or by_name[name].type
            if kind not in _ROLE_TYPES.get(role, (kind,)):
                wanted = " or ".join(f"{kind}s" for kind in _ROLE_TYPES[role])
                raise InputError.at(role, f"'{name}' must hold {wanted}, but was read as {kind}.")
        self._check_algorithm(goal, roles, by_name)
        for name in sorted(self.require.keys() - set(self.measures)):
            raise InputError.at(f"require.{name}", f"The measures are {', '.join(self.measures)}.")
        return roles

    def _check_algorithm(self, goal: Goal, roles: Roles, columns: dict[str, ColumnProfile]) -> None:
        able = self.algorithm.capabilities
        if goal not in able.goals:
            message = f"'{self.algorithm.name}' cannot learn {goal.replace('_', ' ')}; try 'auto'."
            raise InputError.at("algorithm", message)
        for name, given in roles.settings.items():
            setting = f"columns.{name}.monotone"
            if given.direction and (given.type or columns[name].type) != "number":
                raise InputError.at(setting, "Only a number has a direction.")
            if given.direction and goal == "many_classes":
                raise InputError.at(
                    setting, "A direction needs two classes, or a number to predict."
                )
            if given.direction and not able.monotone:
                raise InputError.at(setting, f"'{self.algorithm.name}' cannot keep a direction.")


def sampling_weights(given: Floats | None, rows: int) -> Floats:
    """Scaled to a mean of 1, so that their unit changes nothing."""
    if given is None:
        return np.ones(rows)
    if (bad := np.flatnonzero(~(given >= 0))).size:
        message = f"Each row needs a weight of 0 or more, and data row {bad[0] + 1} has none."
        raise InputError.at("weight", message)
    if not given.any():
        raise InputError.at("weight", "Every weight is 0.")
    scaled: Floats = given / given.mean()
    return scaled


def weights_of(sheet: Sheet, schema: Schema, name: str | None) -> Floats | None:
    """The sampling weights of rows to evaluate on, if they have the column."""
    if name is None or name not in sheet.columns:
        return None
    values = read_column_of(sheet, schema.by_name[name], "weight").values[:, 0]
    return sampling_weights(values, sheet.rows)


def no_target_notice(count: int, target: str) -> list[Notice]:
    message = f"{count} of the rows have no {target}, and were left out."
    return [notice("rows_without_target", message, target)] if count else []


def _rows_with_target(
    sheet: Sheet, target: str, settings: ColumnSettings
) -> tuple[Sheet, list[Notice]]:
    rows = np.flatnonzero(~np.isnan(read_column(target, sheet.columns[target], settings).values))
    left = sheet.rows - len(rows)
    return sheet.take(rows) if left else sheet, no_target_notice(left, target)
