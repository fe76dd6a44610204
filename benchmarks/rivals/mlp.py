"""The neural network against scikit-learn's, at the same size and with its early stopping."""

from sklearn.neural_network import MLPClassifier, MLPRegressor

SETTINGS = {"hidden_layer_sizes": (64,), "early_stopping": True, "random_state": 0}

RIVALS = [
    {"ours": {"name": "mlp"}, "peers": lambda: [MLPClassifier(**SETTINGS)]},
    {"ours": {"name": "mlp"}, "peers": lambda: [MLPRegressor(**SETTINGS)], "values": True},
]
