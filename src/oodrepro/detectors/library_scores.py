"""Scores that pytorch-ood rounds to ties or takes from the batch, worked out as they are defined.

Each takes the library's fitted detector and logits in float64. Larger means more in-distribution.
The library clamps probabilities at 1e-7, so that all confident images get one score. Even float64
would not do for a probability near 1, since scores are stored to 25 bits. Its log-odds rank alike.
"""

from collections.abc import Callable
from typing import Any

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy, logsigmoid

from oodrepro.detectors.summaries import top_log_odds

# Validation images that are all classified correctly would drive it to zero.
_TEMPERATURES = (0.05, 20)


def _log_probabilities(logits: Tensor) -> tuple[Tensor, Tensor]:
    """log p and log(1 - p) of each class, the likeliest first."""
    odds = top_log_odds(logits)[:, None]
    others = logits.log_softmax(1).sort(descending=True).values[:, 1:]
    return (
        torch.cat([logsigmoid(odds), others], 1),
        torch.cat([logsigmoid(-odds), (-others.exp()).log1p()], 1),
    )


def _entropy(detector: Any, logits: Tensor) -> Tensor:
    log_p, _ = _log_probabilities(logits)
    return (log_p.exp() * log_p).sum(1)


def _generalised_entropy(detector: Any, logits: Tensor) -> Tensor:
    log_p, log_rest = _log_probabilities(logits)
    return -(log_p + log_rest)[:, : detector.M].mul(detector.gamma).exp().mean(1)


def _maximum_softmax(detector: Any, logits: Tensor) -> Tensor:
    return top_log_odds(logits / detector.t)


def _openmax(detector: Any, logits: Tensor) -> Tensor:
    """The library takes the distance to a class as 0 unless the batch predicts that class."""
    fitted, values = detector._openmax, logits.cpu().numpy()
    top = logits.topk(fitted.alpha).indices
    weights = torch.arange(fitted.alpha, 0, -1).to(logits) / fitted.alpha
    moved = torch.zeros_like(logits).scatter(1, top, weights.expand(top.shape))
    for label in set(top.flatten().tolist()) & fitted.distributions.keys():
        distances = fitted._get_dists_to_center(label, values)
        moved[:, label] *= logits.new_tensor(fitted.distributions[label].w_score(distances))
    return (logits * (1 - moved)).logsumexp(1) - (logits * moved).sum(1)


def best_temperature(logits: Tensor, labels: Tensor) -> float:
    """The library's optimiser stops far short of it."""
    found = minimize_scalar(
        lambda t: cross_entropy(logits / t, labels).item(), bounds=_TEMPERATURES, method="bounded"
    )
    return float(found.x)


SCORES: dict[str, Callable[[Any, Tensor], Tensor]] = {
    "Entropy": _entropy,
    "GEN": _generalised_entropy,
    "MaxSoftmax": _maximum_softmax,
    "OpenMax": _openmax,
    "TemperatureScaling": _maximum_softmax,
}
