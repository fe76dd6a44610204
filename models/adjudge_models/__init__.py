"""Tables in, decisions out: the models behind Adjudge, usable without a server."""

from adjudge_models.advice.affinity import Affinity
from adjudge_models.advice.recommendation import Option, Recommendation
from adjudge_models.advice.suggestion import Suggestion
from adjudge_models.catalogue import compile_kernels, describe_algorithms
from adjudge_models.columns.cells import Cells, Sheet
from adjudge_models.columns.profile import Profile, profile
from adjudge_models.comparison import Comparison, Entrant
from adjudge_models.errors import InputError
from adjudge_models.evaluation.splits import Judging
from adjudge_models.numerics.run import Run
from adjudge_models.pipeline import Pipeline
from adjudge_models.tasks import AnyRecipe, parse_recipe
from adjudge_models.tasks.base import Recipe
from adjudge_models.training import Trained, fit, revise, train

__all__ = [
    "Affinity",
    "AnyRecipe",
    "Cells",
    "Comparison",
    "Entrant",
    "InputError",
    "Judging",
    "Option",
    "Pipeline",
    "Profile",
    "Recipe",
    "Recommendation",
    "Run",
    "Sheet",
    "Suggestion",
    "Trained",
    "compile_kernels",
    "describe_algorithms",
    "fit",
    "parse_recipe",
    "profile",
    "revise",
    "train",
]
