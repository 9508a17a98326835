"""LinRes: a forecast that is exactly affine in the robot's plan.

ŷ = prior(x) + f(x) + G(x)·(ΔR − ΔR₀) / scale, for the context x and the robot's displacements ΔR.
On the card ΔR₀ is zero. The wide context includes a nominal plan, and ΔR₀ is that.
"""

from pathlib import Path
from typing import Any

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.settings import Positive
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.core.weights import read_weights
from foresight_isaac.forecast.context import turned
from foresight_isaac.forecast.learned import Corrected, ResponseCfg
from foresight_isaac.forecast.published import UNKNOWN_HEAD, is_pytorch_file
from foresight_isaac.forecast.social_force import STEPS, affine_tubes, planned
from foresight_isaac.forecast.tracks import Tracks

RANK = 3


class LinResCfg(ResponseCfg):
    """Adds the rank-3 response operator G."""

    dr_scale: Positive = 5.0

    def widths(self) -> dict[str, tuple[int, ...]]:
        """The layers of each network, by its name in the weights file."""
        hidden = (96, 96) if self.wide else (64,)
        return super().widths() | {"factors": (self.features, *hidden, 2 * RANK * 2 * STEPS)}


def jacobian(factors: Any, cfg: LinResCfg) -> Any:
    """∂ŷ/∂ΔR [N, 16, 16] from G's left, then right, factors [N, 96] as a tensor or an array."""
    factors = factors.reshape(-1, 2 * RANK, 2 * STEPS)
    return factors[:, :RANK].swapaxes(1, 2) @ (factors[:, RANK:] / cfg.dr_scale)


class LinRes(Corrected):
    """The forecaster, on the shipped weights or on a file from `foresight train linres`."""

    cfg: LinResCfg

    def __init__(self, weights: Path | str | None = None) -> None:
        if is_pytorch_file(weights):
            raise InputError(f"{weights}: {UNKNOWN_HEAD}")
        header, tensors = read_weights("linres", weights)
        super().__init__(LinResCfg.from_table(header["config"]), tensors, weights)

    def __call__(
        self, tracks: Tracks, robot: Array, walls: Array, plan: Array | None = None
    ) -> Tubes:
        """Tubes that are best near the robot's displacements `plan` [8, 2]."""
        plan = planned(plan if self.cfg.wide else None)
        inputs = self._inputs(tracks, robot, walls, plan, derive=False)
        outputs = self._run(inputs)
        response = jacobian(turned(outputs["factors"], inputs.headings), self.cfg)
        return affine_tubes(tracks.positions, *self._moments(inputs, outputs), response, plan)
