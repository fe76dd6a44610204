from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

RIVALS = [
    {
        "ours": {"name": "knn", "k": 15},
        "peers": lambda: [KNeighborsClassifier(15, weights="distance")],
    },
    {
        "ours": {"name": "knn"},
        "peers": lambda: [
            GridSearchCV(KNeighborsClassifier(weights="distance"), {"n_neighbors": [5, 15, 45]})
        ],
        "rows": (2_000, 20_000),
    },
    {
        "ours": {"name": "knn", "k": 15, "measure": "l1"},
        "peers": lambda: [KNeighborsRegressor(15, weights="distance", p=1)],
        "rows": (2_000, 10_000),
        "values": True,
    },
]
