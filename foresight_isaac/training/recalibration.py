"""`foresight calibrate`: the width of the people's tubes, fitted to recordings."""

import numpy as np

from foresight_isaac.core.arrays import lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.forecast.walkers import TIMES, latest_speeds
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.scope.calibration import coverage, widening
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.model import Scope
from foresight_isaac.training.scope import Examples
from foresight_isaac.training.scope_people import windows

_LEAST_PEOPLE, _MOST_WINDOWS = 30, 1500
_WALKING_SPEED, _LEAST_WALK_M = 0.3, 1.0


def recalibrate(model: Scope, recordings: list[Recording]) -> dict[str, float]:
    """Rescale the model in place, so that its 90% regions hold 90% of walkers' steps.

    A few people who stand for an hour would otherwise narrow everyone's tubes.
    """
    spans = np.array([np.ptp(track, axis=0) for one in recordings for track in one.tracks])
    people = int(((spans[:, 0] > TIMES[-1]) & (lengths(spans[:, 1:]) > _LEAST_WALK_M)).sum())
    examples = Examples.join(list(map(windows, recordings)))
    walking = latest_speeds(examples.features) > _WALKING_SPEED
    if (people := min(people, int(walking.sum()))) < _LEAST_PEOPLE:
        raise InputError(
            f"calibration needs {_LEAST_PEOPLE} people who walk and are then tracked for"
            f" {TIMES[-1]:g} s, and these recordings have {people}"
        )
    features, items, truth = Examples(*(part[walking] for part in examples)).thinned(_MOST_WINDOWS)
    tubes = model(Context(features[:, : model.cfg.features], items))
    change = widening(tubes, truth)
    held = float(coverage(tubes.inflated(change), truth).mean())
    if abs(held - 0.9) > 0.03:
        raise InputError(f"no width fits these recordings: the best holds {held:.0%} of the steps")
    model.log_scales += change
    return {
        "people": people,
        "coverage_90_before": round(float(coverage(tubes, truth).mean()), 3),
        "coverage_90": round(held, 3),
        "first_step_scale": round(float(np.exp(change[0] / 2)), 2),
        "last_step_scale": round(float(np.exp(change[-1] / 2)), 2),
    }
