"""The losses that fit the precision head (paper, section 3.3)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.linalg import solve_triangular


def distillation_loss(
    precision: Tensor, anchor: Tensor, score: Callable[[Tensor], Tensor]
) -> Tensor:
    """Eq. 7, with one Hessian-vector product per sample and three changes for conditioning.

    The curvature is taken at a draw from the tube, because real motion has a peak much sharper
    than its spread. The error is measured in the tube's own metric, or stiff directions would
    swamp the soft ones that set the marginals. And each sample's weight is bounded.
    """
    root = torch.linalg.cholesky(precision.detach())
    draws = solve_triangular(root.mT, torch.randn(*anchor.shape, 2).to(anchor), upper=True)
    offset, probe = draws.unbind(-1)
    point = (anchor + offset).requires_grad_()
    (curvature,) = torch.autograd.grad(score(point), point, -probe)
    error = precision @ probe[..., None] - curvature[..., None]
    squared = solve_triangular(root, error, upper=False).square().mean((1, 2))
    return (squared / (1 + squared.detach() / 4).sqrt()).mean()


def likelihood_loss(precision: Tensor, residual: Tensor) -> Tensor:
    """Negative log-likelihood per dimension of residuals [B, T·d]: the direct head of D.6."""
    root = torch.linalg.cholesky(precision)
    squared = (residual[:, None] @ root).square().mean()
    return squared / 2 - root.diagonal(dim1=1, dim2=2).log().mean()


def flatness_penalty(precision: Tensor, colouring: Tensor, steps: int, floor: float) -> Tensor:
    """The trace regulariser of D.4: a tube's size must vary along it by `floor` of its mean.

    `colouring` [B, T·d, T·d] takes the precision's coordinates to the trajectory's.
    """
    spread = solve_triangular(torch.linalg.cholesky(precision), colouring.mT, upper=False)
    traces = spread.square().sum(1).unflatten(1, (steps, -1)).sum(2)
    return (floor - traces.std(1) / traces.mean(1)).relu().mean()
