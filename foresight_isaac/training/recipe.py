"""The settings of SCOPE's training."""

from dataclasses import asdict, fields
from typing import Annotated, Literal

from foresight_isaac.core.errors import InputError, unknown
from foresight_isaac.core.settings import Positive, Settings, Within
from foresight_isaac.scope.config import ScopeCfg, Size
from foresight_isaac.training.job import Job

_HEAD_SIZES = "kept_modes", "bandwidth", "rank", "guidance"
_BACKBONE_SIZES = "modes", "width", "depth", "encoder_depth"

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


def check_settings(job: Job) -> None:
    """Refuse a `--set` key that this job cannot change."""
    sizes = _HEAD_SIZES if job.backbone else _HEAD_SIZES + _BACKBONE_SIZES
    choices = [*sizes, *(field.name for field in fields(Recipe))]
    for key in job.settings:
        if key not in choices:
            raise InputError(f"--set: {unknown('key', key, choices)}")


def adjusted(cfg: ScopeCfg, recipe: Recipe, job: Job) -> tuple[ScopeCfg, Recipe]:
    """Both, with the job's settings in place of their own."""
    sizes, steps = asdict(cfg), asdict(recipe)
    for key, value in job.settings.items():
        (sizes if key in sizes else steps)[key] = value
    return ScopeCfg.from_table(sizes), Recipe.from_table(steps)
