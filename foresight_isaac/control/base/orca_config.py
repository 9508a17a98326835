"""Settings of the ORCA baseline."""

from typing import Annotated

from foresight_isaac.core.settings import Gap, Settings, Within

Seconds = Annotated[float, Within(0.05, 20)]


class OrcaCfg(Settings):
    """The defaults failed least often on `crowd16`'s tuning seeds."""

    horizon_s: Seconds = 0.9
    wall_horizon_s: Seconds = 0.5
    person_margin: Gap = 0.11
    """Added to the radii. It also covers the acceleration limit, which ORCA does not know of."""
    share: Annotated[float, Within(0.1, 1)] = 1.0
    """How much of each avoidance the robot takes on. Textbook ORCA takes half."""
    smoothing_s: Annotated[float, Within(0.05, 2)] = 0.2
    """People's velocities are their displacements over this long."""
    keep_right: Annotated[float, Within(-1, 1)] = 0.25
    """Radians by which the preferred velocity leans right, which breaks head-on deadlocks."""
