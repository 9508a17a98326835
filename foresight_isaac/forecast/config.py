"""The people forecasters' names and options. Importing this is quick."""

from typing import Annotated, Literal

from foresight_isaac.core.settings import Positive, Settings, Within

ForecasterName = Literal[
    "scope",
    "linres",
    "residual",
    "social-force",
    "kalman",
    "constant-velocity",
    "standing",
    "ensemble",
    "scope-means",
    "scope-diagonal",
    "scope-uncalibrated",
]


class ForecasterCfg(Settings):
    """Options of the built-in forecasters."""

    modes: Annotated[int, Within(1, 64)] | None = None
    """How many of SCOPE's likeliest modes to keep. By default, as many as it was calibrated for."""
    samples: Annotated[int, Within(8, 4096)] = 256
    """Of the ensemble."""
    drift: Positive = 0.15
    """Growth of the deviation, in m/s, for forecasters that have no tube of their own."""
    velocity_window_s: Annotated[float, Within(0.05, 4)] | None = None
    """Constant velocity repeats the mean velocity over this long. By default, one step."""
    acceleration_noise: Positive = 0.15
    """Of the Kalman filter, in m/s per root second."""
    position_noise: Positive = 0.01
    """Of the Kalman filter, in metres."""
