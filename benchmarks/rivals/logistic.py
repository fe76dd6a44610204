"""Logistic regression against scikit-learn's two quickest solvers."""

from sklearn.linear_model import LogisticRegression

RIVALS = [
    {
        "ours": {"name": "logistic"},
        "peers": lambda: [
            LogisticRegression(solver=s, max_iter=1000) for s in ("lbfgs", "newton-cholesky")
        ],
    }
]
