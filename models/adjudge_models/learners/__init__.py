"""The learners. To add one, write its file and name it here."""

from typing import get_args

from adjudge_models.learners.base import Learner
from adjudge_models.learners.boosting import Boosting
from adjudge_models.learners.logistic import Logistic
from adjudge_models.learners.mlp import Mlp
from adjudge_models.learners.scorecard import Scorecard

AnyLearner = Logistic | Boosting | Scorecard | Mlp

LEARNERS: dict[str, type[Learner]] = {
    spec.model_fields["name"].default: spec for spec in get_args(AnyLearner)
}
