"""The residual model: the physics prior under the robot's plan, plus a learned correction.

ŷ = prior(x, ΔR) + f(x). The prior is not affine in the plan, so the tubes are its tangent.
"""

from pathlib import Path

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.core.weights import read_weights
from foresight_isaac.forecast.learned import Corrected, ResponseCfg
from foresight_isaac.forecast.published import is_pytorch_file, read_published_residual
from foresight_isaac.forecast.social_force import affine_tubes, planned
from foresight_isaac.forecast.tracks import Tracks


class Residual(Corrected):
    """On the shipped weights, a file from `foresight train residual`, or the card's own `.pt`."""

    def __init__(self, weights: Path | str | None = None) -> None:
        if weights and is_pytorch_file(weights):
            cfg, tensors = read_published_residual(Path(weights))
        else:
            header, tensors = read_weights("residual", weights)
            cfg = ResponseCfg.from_table(header["config"])
        super().__init__(cfg, tensors, weights)

    def __call__(
        self, tracks: Tracks, robot: Array, walls: Array, plan: Array | None = None
    ) -> Tubes:
        """Tubes that are exact, to first order, about the robot's displacements `plan` [8, 2]."""
        plan = planned(plan)
        inputs = self._inputs(tracks, robot, walls, plan, derive=True)
        offsets, covariances = self._moments(inputs, self._run(inputs))
        return affine_tubes(tracks.positions, offsets, covariances, inputs.response, plan)
