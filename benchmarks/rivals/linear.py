"""Linear regression and discriminants against scikit-learn's."""

from sklearn.linear_model import QuantileRegressor, Ridge, RidgeClassifier, SGDRegressor

RIVALS = [
    {"ours": {"name": "linear"}, "peers": lambda: [RidgeClassifier()]},
    {"ours": {"name": "linear"}, "peers": lambda: [Ridge()], "values": True},
    {
        "ours": {"name": "linear", "solver": "delta"},
        "peers": lambda: [SGDRegressor()],
        "values": True,
    },
    {
        "ours": {"name": "linear", "error": "l1"},
        "peers": lambda: [QuantileRegressor(alpha=0, solver="highs-ipm")],
        "values": True,
        "rows": (1_000, 5_000),
    },
]
