"""One tree against scikit-learn's, which is not pruned. `pruning: 0` is the same work."""

from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

RIVALS = [
    {"ours": {"name": "tree"}, "peers": lambda: [DecisionTreeClassifier(random_state=0)]},
    {
        "ours": {"name": "tree", "pruning": 0},
        "peers": lambda: [DecisionTreeClassifier(random_state=0)],
    },
    {
        "ours": {"name": "tree"},
        "peers": lambda: [DecisionTreeRegressor(random_state=0)],
        "values": True,
    },
]
