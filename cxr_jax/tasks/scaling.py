"""Fitting the temperature and the biases that turn softmax logits into risks."""

import numpy as np

_COLDEST, _HOTTEST = 1 / 20, 20


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """SciPy has this too, but importing it would slow every prediction's start."""
    shifted = logits.astype(float) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def fit_scaling(
    logits: np.ndarray, membership: np.ndarray, *, with_bias: bool
) -> tuple[float, np.ndarray]:
    """The temperature and biases for which `logits / temperature + biases` has the least log loss.

    The truth is smoothed by one example, as in Platt scaling. Otherwise a small sample with no
    mistakes would drive every probability to 0 or 1.
    """
    from scipy.optimize import minimize

    count, classes = logits.shape
    truth = (membership * count + 1) / (count + classes)
    logits = logits.astype(float)

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        log_risks = log_softmax(values[0] * logits + values[1:])
        errors = np.exp(log_risks) - truth
        gradient = np.array([(errors * logits).sum(), *errors.sum(0)])
        return -(truth * log_risks).sum(), gradient

    bias_range = (None, None) if with_bias else (0, 0)
    bounds = [(1 / _HOTTEST, 1 / _COLDEST), *[bias_range] * classes]
    start = np.array([1.0, *np.zeros(classes)])
    best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-12).x
    return float(1 / best[0]), best[1:]
