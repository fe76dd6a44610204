"""From margins to probabilities, and the losses that models are fitted and judged by."""

import numpy as np

from adjudge_models.arrays import Floats, Ints


def sigmoid(margins: Floats) -> Floats:
    shares: Floats = 1 / (1 + np.exp(-np.maximum(margins, -700)))
    return shares


def logit(probabilities: Floats | float) -> Floats:
    return np.log(probabilities) - np.log1p(np.negative(probabilities))


def probabilities(margins: Floats) -> Floats:
    """Rows by classes, from one log-odds or from a logit for each class."""
    if margins.shape[1] == 1:
        return sigmoid(margins * (-1.0, 1.0))
    powers = np.exp(margins - margins.max(axis=1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=1, keepdims=True)
    return shares


def row_losses(margins: Floats, target: Floats, classes: int) -> Floats:
    """Each row's log loss, or half its squared error."""
    if not classes:
        return 0.5 * (margins[:, 0] - target) ** 2
    if classes == 2:
        wrong_way = margins[:, 0] * (1 - 2 * target)
        return np.maximum(wrong_way, 0) + np.log1p(np.exp(-np.abs(wrong_way)))
    shifted = margins - margins.max(axis=1, keepdims=True)
    losses: Floats = np.log(np.exp(shifted).sum(axis=1)) - shifted[_own_class(target)]
    return losses


def slopes(margins: Floats, target: Floats, classes: int) -> tuple[Floats, Floats]:
    """The first and second derivatives of `row_losses` in each margin."""
    if not classes:
        return margins - target[:, None], np.ones_like(margins)
    if classes == 2:
        predicted = sigmoid(margins)
        return predicted - target[:, None], predicted * (1 - predicted)
    predicted = probabilities(margins)
    curvature = predicted * (1 - predicted)
    predicted[_own_class(target)] -= 1
    return predicted, curvature


def _own_class(target: Floats) -> tuple[Ints, Ints]:
    return np.arange(len(target)), target.astype(np.int64)
