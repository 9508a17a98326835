"""The settings of SCOPE's training."""

from typing import Annotated, Literal

from foresight_isaac.core.settings import Positive, Settings, Within
from foresight_isaac.scope.config import Size

Steps = Annotated[int, Within(1, 1e8)]
Share = Annotated[float, Within(0, 1)]


class Recipe(Settings):
    """How to train.

    Attributes:
        levels: Noise levels to try for the curvature.
        resolution: Smallest deviation that a step is believed to have, in the trajectory's unit.
        independent_steps: How many a trajectory counts as, when it is evidence for a mode.
        context_dropout: Share of examples shown without their items, as guidance needs.
        trace_floor: Least variation of a tube's size along it, as a share of its mean (D.4).
        hold_coverage: After Eq. 37, rescale until the 90% regions hold 90% of the steps.
        objective: Of the head. `likelihood` is the paper's direct-NLL baseline.
    """

    backbone_steps: Steps
    head_steps: Steps
    levels: Annotated[tuple[Positive, ...], Within(1, 10)]
    batch: Size = 256
    head_batch: Size = 128
    resolution: Positive = 0.005
    independent_steps: Positive = 3.0
    context_dropout: Share = 0.0
    trace_floor: Share = 0.0
    hold_coverage: bool = True
    objective: Literal["curvature", "likelihood"] = "curvature"
