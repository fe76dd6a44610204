"""Each learner's usual library. Where it has several solvers, the quickest to fit counts."""

from dataclasses import dataclass, field
from typing import Any

from sklearn import linear_model
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


@dataclass(frozen=True)
class Rival:
    name: str
    peers: list[Any]
    settings: dict[str, Any] = field(default_factory=dict)
    """Ours, as in a recipe."""
    is_values: bool = False
    most_rows: int = 100_000
    """Past it the peer would take minutes."""
    target: float = 2
    is_lazy: bool = False
    """A learner that only keeps its rows is timed over its fit and its answers together."""

    def __str__(self) -> str:
        settings = "".join(f", {name} {value}" for name, value in self.settings.items())
        return f"`{self.name}`{settings}{', regression' * self.is_values}"


_NETWORK = {"hidden_layer_sizes": (64,), "early_stopping": True, "random_state": 0}
_SOLVERS = ("lbfgs", "newton-cholesky")
_NEIGHBOURS = KNeighborsClassifier(15, weights="distance", n_jobs=-1)

RIVALS = [
    Rival("logistic", [linear_model.LogisticRegression(solver=s, max_iter=1000) for s in _SOLVERS]),
    Rival("linear", [linear_model.RidgeClassifier()]),
    Rival("linear", [linear_model.Ridge()], is_values=True),
    Rival("linear", [linear_model.SGDRegressor()], {"solver": "delta"}, is_values=True),
    Rival("perceptron", [linear_model.Perceptron()]),
    Rival("svm", [LinearSVC()]),
    Rival("svm", [SVC()], {"kernel": "rbf"}, most_rows=5_000),
    Rival("naive_bayes", [GaussianNB()]),
    Rival("knn", [_NEIGHBOURS], {"k": 15}, is_lazy=True),
    Rival("knn", [GridSearchCV(_NEIGHBOURS, {"n_neighbors": [5, 15, 45]})], most_rows=10_000),
    Rival(
        "knn",
        [KNeighborsRegressor(15, weights="distance", p=1, n_jobs=-1)],
        {"k": 15, "measure": "l1"},
        is_values=True,
        most_rows=5_000,
        is_lazy=True,
    ),
    Rival("tree", [DecisionTreeClassifier(random_state=0)], {"pruning": 0}, target=10),
    Rival("tree", [DecisionTreeClassifier(random_state=0)]),
    Rival("tree", [DecisionTreeRegressor(random_state=0)], is_values=True),
    Rival("forest", [RandomForestClassifier(n_jobs=-1, random_state=0)], most_rows=30_000),
    Rival(
        "forest",
        [RandomForestRegressor(max_features=0.5, n_jobs=-1, random_state=0)],
        is_values=True,
        most_rows=10_000,
    ),
    Rival("rules", [DecisionTreeClassifier(min_samples_leaf=10, ccp_alpha=1e-4, random_state=0)]),
    Rival("mlp", [MLPClassifier(**_NETWORK)], target=4),
    Rival("mlp", [MLPRegressor(**_NETWORK)], is_values=True, target=4),
]
