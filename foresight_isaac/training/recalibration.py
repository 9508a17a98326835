"""`foresight calibrate`: the width of the people's tubes, fitted to recordings."""

import numpy as np

from foresight_isaac.core.errors import InputError
from foresight_isaac.forecast.walkers import TIMES
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.scope.calibration import coverage, widening
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.model import Scope
from foresight_isaac.training.scope import Examples
from foresight_isaac.training.scope_people import windows

_LEAST_PEOPLE, _MOST_WINDOWS = 30, 1500


def recalibrate(model: Scope, recordings: list[Recording]) -> dict[str, float]:
    """Rescale the model in place, so that its 90% regions hold 90% of these people's steps."""
    people = sum(int(np.ptp(track[:, 0]) > TIMES[-1]) for one in recordings for track in one.tracks)
    if people < _LEAST_PEOPLE:
        raise InputError(
            f"calibration needs {_LEAST_PEOPLE} people who are each tracked for over"
            f" {TIMES[-1]:g} s, and these recordings have {people}"
        )
    features, items, truth = Examples.join(list(map(windows, recordings))).thinned(_MOST_WINDOWS)
    tubes = model(Context(features[:, : model.cfg.features], items))
    model.log_scales += (change := widening(tubes, truth))
    return {
        "people": people,
        "coverage_90_before": round(float(coverage(tubes, truth).mean()), 3),
        "coverage_90": round(float(coverage(tubes.inflated(change), truth).mean()), 3),
        "first_step_scale": round(float(np.exp(change[0] / 2)), 2),
        "last_step_scale": round(float(np.exp(change[-1] / 2)), 2),
    }
