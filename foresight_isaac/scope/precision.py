"""The banded-plus-low-rank precision head, and its distillation loss (paper, section 3.3)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.linalg import solve_triangular
from torch.nn.functional import silu

from foresight_isaac.scope.config import ScopeCfg

RIDGE = 1e-3


class Factors(NamedTuple):
    """Λ = L·Lᵀ + R·Rᵀ + RIDGE·I, where L is a unit lower band with its columns scaled.

    Attributes:
        diagonal: [B, T·d] scales of the columns.
        band: [B, E] entries below the diagonal, at the head's flat indices `band`.
        low_rank: [B, T·d, rank].
    """

    diagonal: Tensor
    band: Tensor
    low_rank: Tensor


class PrecisionHead(nn.Module):
    """The block-banded plus low-rank precision around an anchor (Eq. 6)."""

    band: Tensor

    def __init__(self, cfg: ScopeCfg) -> None:
        super().__init__()
        row, column = torch.tril_indices(cfg.size, cfg.size, offset=-1)
        inside = row // cfg.dim - column // cfg.dim <= cfg.bandwidth
        self.register_buffer("band", (row * cfg.size + column)[inside], persistent=False)
        self.sections, self.rank = [cfg.size, len(self.band), cfg.size * cfg.rank], cfg.rank
        self.inlet = nn.Linear(cfg.size, cfg.width)
        self.film = nn.Linear(cfg.width, 2 * cfg.width)
        self.hidden = nn.Linear(cfg.width, cfg.width)
        self.outlet = nn.Linear(cfg.width, sum(self.sections))

    def factors(self, anchor: Tensor, condition: Tensor) -> Factors:
        """The network's outputs, for anchors [B, T·d]."""
        gain, shift = self.film(condition).chunk(2, -1)
        hidden = silu(self.hidden(silu(self.inlet(anchor.asinh()) * (1 + gain) + shift)))
        log_diagonal, band, low_rank = self.outlet(hidden).split(self.sections, -1)
        # A bounded diagonal keeps Λ invertible on inputs unlike any seen in training.
        diagonal = (3 * torch.tanh(log_diagonal / 3)).exp()
        return Factors(diagonal, 0.3 * band, 0.3 * low_rank.view(*anchor.shape, self.rank))

    def forward(
        self, anchor: Tensor, condition: Tensor, dtype: torch.dtype = torch.float32
    ) -> Tensor:
        """Dense precision [B, T·d, T·d]. Odd inputs need float64."""
        diagonal, band, low_rank = self.factors(anchor, condition)
        batch, size = anchor.shape
        identity = torch.eye(size, device=anchor.device)
        unit = identity.flatten().expand(batch, -1).index_add(1, self.band, band)
        lower = unit.view(batch, size, size) * diagonal[:, None]
        columns = torch.cat([lower, low_rank], -1).to(dtype)
        return columns @ columns.mT + RIDGE * identity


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
