"""SCOPE at run time: one decode and one head evaluation give a mixture of tubes."""

import torch
from torch import Tensor

from foresight_isaac.core.networks import Network
from foresight_isaac.scope.backbone import Backbone
from foresight_isaac.scope.config import Context, ScopeCfg
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.precision import PrecisionHead


class Scope(Network):
    """Predicts [T, d] trajectories, in whatever frame and unit it was trained on.

    The networks see whitened trajectories: each step's surprise, given its mode and the two steps
    before it. That map is banded, so the precision keeps its structure when it is undone.
    """

    config_type = ScopeCfg
    cfg: ScopeCfg
    centres: Tensor
    colouring: Tensor
    log_scales: Tensor

    def __init__(self, cfg: ScopeCfg) -> None:
        super().__init__()
        self.cfg = cfg
        self.backbone = Backbone(cfg)
        self.head = PrecisionHead(cfg)
        self.register_buffer("centres", torch.zeros(cfg.modes, cfg.size, dtype=torch.float64))
        self.register_buffer("colouring", torch.eye(cfg.size, dtype=torch.float64))
        self.register_buffer("log_scales", torch.zeros(cfg.steps, dtype=torch.float64))

    def whiten(self, trajectories: Tensor, modes: Tensor) -> Tensor:
        """Trajectories [B, T, d] of modes [B] as the networks see them, [B, T·d]."""
        centred = trajectories.flatten(1) - self.centres[modes]
        return torch.linalg.solve_triangular(self.colouring, centred.T, upper=False).T.float()

    def forward(self, context: Context) -> Mixture:
        """Calibrated tubes of the likeliest modes, likeliest first."""
        cfg = self.cfg
        encoded = self.backbone.encoder(context)
        logits, modes = self.backbone.mode_logits(encoded).topk(cfg.kept_modes)
        condition = self.backbone.condition(encoded[:, None], modes).flatten(0, 1)
        anchors = self.backbone.decode(condition)
        root = torch.linalg.cholesky(self.head(anchors, condition, torch.float64))
        spread = torch.linalg.solve_triangular(root, self.colouring.T, upper=False)
        means = anchors.double() @ self.colouring.T + self.centres[modes.flatten()]
        return Mixture(
            logits.double().softmax(-1),
            means.view(*modes.shape, cfg.steps, cfg.dim),
            (spread.mT @ spread).view(*modes.shape, cfg.size, cfg.size),
        ).inflated(self.log_scales)
