"""The forest against scikit-learn's, both of 100 trees and on every core."""

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

RIVALS = [
    {
        "ours": {"name": "forest"},
        "peers": lambda: [RandomForestClassifier(n_jobs=-1, random_state=0)],
    },
    {
        "ours": {"name": "forest"},
        "peers": lambda: [RandomForestRegressor(max_features=0.5, n_jobs=-1, random_state=0)],
        "rows": (2_000, 20_000),
        "values": True,
    },
]
