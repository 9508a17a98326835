"""The banded-plus-low-rank precision head, and its distillation loss (paper, section 3.3)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.linalg import solve_triangular
from torch.nn.functional import silu

from foresight_isaac.scope.config import ScopeCfg


class PrecisionHead(nn.Module):
    """Λ = L·Lᵀ + R·Rᵀ around an anchor, with L block lower-banded (Eq. 6)."""

    band: Tensor

    def __init__(self, cfg: ScopeCfg) -> None:
        super().__init__()
        row, column = torch.tril_indices(cfg.size, cfg.size, offset=-1)
        inside = row // cfg.dim - column // cfg.dim <= cfg.bandwidth
        self.register_buffer("band", (row * cfg.size + column)[inside], persistent=False)
        self.sections = [cfg.size, len(self.band), cfg.size * cfg.rank]
        self.inlet = nn.Linear(cfg.size, cfg.width)
        self.film = nn.Linear(cfg.width, 2 * cfg.width)
        self.hidden = nn.Linear(cfg.width, cfg.width)
        self.outlet = nn.Linear(cfg.width, sum(self.sections))

    def forward(
        self, anchor: Tensor, condition: Tensor, dtype: torch.dtype = torch.float32
    ) -> Tensor:
        """Precision [B, T·d, T·d] of the whitened trajectory. Odd inputs need float64."""
        gain, shift = self.film(condition).chunk(2, -1)
        hidden = silu(self.hidden(silu(self.inlet(anchor.asinh()) * (1 + gain) + shift)))
        log_diagonal, band, low_rank = self.outlet(hidden).split(self.sections, -1)
        batch, size = anchor.shape
        unit = torch.eye(size, device=anchor.device).flatten().expand(batch, -1)
        unit = unit.index_add(1, self.band, 0.3 * band).view(batch, size, size)
        # A bounded diagonal keeps Λ invertible on inputs unlike any seen in training.
        lower = unit * (3 * torch.tanh(log_diagonal / 3)).exp()[:, None]
        factors = torch.cat([lower, 0.3 * low_rank.unflatten(1, (size, -1))], -1).to(dtype)
        return factors @ factors.mT + 1e-3 * torch.eye(size, device=anchor.device)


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
