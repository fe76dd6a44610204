"""Support vector machines against LIBLINEAR and LIBSVM, as scikit-learn wraps them."""

from sklearn.svm import SVC, LinearSVC

RIVALS = [
    {"ours": {"name": "svm"}, "peers": lambda: [LinearSVC()]},
    {"ours": {"name": "svm", "kernel": "rbf"}, "peers": lambda: [SVC()], "rows": (2_000, 10_000)},
]
