"""The discrete latent: its posterior, and the terms that keep every mode in use (paper, B.5)."""

import math

from torch import Tensor
from torch.special import entr

INFORMATION_REWARD = 0.12
USAGE_PENALTY = (0.20, 0.02)
"""At the start of training, and at its end."""


def laplace_nll(errors: Tensor, deviations: Tensor) -> Tensor:
    """Negative log-likelihood of each coordinate, less a constant. Outliers do not rule it."""
    return math.sqrt(2) * errors.abs() / deviations + deviations.log()


def evidence(logits: Tensor, errors: Tensor, deviations: Tensor, freedom: float) -> Tensor:
    """log p(z, y | c) [B, K], from the prior's logits and each mode's errors [B, K, T·d].

    Its softmax is the posterior q(z | c, y) that maximises the bound of Eq. 29, summed over every
    mode. Positions are compared, not their changes, so that modes differ in where they go. They
    are correlated, and so count as only `freedom` independent numbers.
    """
    misfit = freedom * laplace_nll(errors, deviations).mean(2)
    return logits.log_softmax(1) - misfit


def latent_loss(log_joint: Tensor, done: float) -> Tensor:
    """The negative bound, the information reward and the usage penalty, `done` of the way in."""
    posterior = log_joint.softmax(1).clamp(min=1e-12)
    usage = entr(posterior.mean(0)).sum()
    information = usage - entr(posterior).sum(1).mean()
    penalty = USAGE_PENALTY[0] + done * (USAGE_PENALTY[1] - USAGE_PENALTY[0])
    imbalance = math.log(posterior.shape[1]) - usage
    return penalty * imbalance - INFORMATION_REWARD * information - log_joint.logsumexp(1).mean()


def mode_usage(posterior: Tensor) -> tuple[float, int]:
    """The effective number of modes, and how many win at least 1% of the rows [B, K] (B.6)."""
    wins = posterior.argmax(1).bincount() / len(posterior)
    return float(entr(posterior.mean(0)).sum().exp()), int((wins >= 0.01).sum())
