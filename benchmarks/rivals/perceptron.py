"""The perceptron against scikit-learn's."""

from sklearn.linear_model import Perceptron

RIVALS = [{"ours": {"name": "perceptron"}, "peers": lambda: [Perceptron()]}]
