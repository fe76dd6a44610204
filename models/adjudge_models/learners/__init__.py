"""The learners. To add one, write its file and name its spec in `AnyLearner`."""

from typing import get_args

from adjudge_models.learners.base import Learner
from adjudge_models.learners.boosting import Boosting
from adjudge_models.learners.competitive import Competitive
from adjudge_models.learners.forest import Forest
from adjudge_models.learners.knn import Knn
from adjudge_models.learners.linear import Linear
from adjudge_models.learners.logistic import Logistic
from adjudge_models.learners.mlp import Mlp
from adjudge_models.learners.naive_bayes import NaiveBayes
from adjudge_models.learners.perceptron import Perceptron
from adjudge_models.learners.rules import Rules
from adjudge_models.learners.scorecard import Scorecard
from adjudge_models.learners.som import Som
from adjudge_models.learners.svm import Svm
from adjudge_models.learners.tree import Tree
from adjudge_models.learners.version_space import VersionSpace

AnyLearner = (
    Logistic
    | Tree
    | Forest
    | Boosting
    | Scorecard
    | Rules
    | VersionSpace
    | Knn
    | NaiveBayes
    | Som
    | Competitive
    | Perceptron
    | Linear
    | Svm
    | Mlp
)

LEARNERS: dict[str, type[Learner]] = {
    spec.model_fields["name"].default: spec for spec in get_args(AnyLearner)
}
