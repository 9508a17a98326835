"""How a base behaves towards people, beyond not touching them. docs/results.md defines each."""

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.sim.people import People, SimulatedPeople

PERSONAL_SPACE_M = 0.5
_FROZEN_WINDOW_S, _FROZEN_SHARE = 1.0, 0.1


class Manners:
    """The social figures of an episode. A twin crowd that ignores the robot walks beside it.

    The twin's arrivals wait for the robot as the real ones do, so those waits are not counted.
    """

    def __init__(self, people: People, dt: float, stride_s: float) -> None:
        self._people, self._dt, self._stride_s = people, dt, stride_s
        self._twin = people.twin() if isinstance(people, SimulatedPeople) else None
        self._path: list[Array] = []
        self._time, self._close_steps = 0.0, 0

    def record(self, time: float, gap: float, robot: Array | None) -> None:
        """One physics step: the gap to the nearest person, and the robot if people decide now."""
        self._time = time
        self._close_steps += gap < PERSONAL_SPACE_M
        if self._twin is not None:
            self._twin.walk(self._dt)
        if robot is not None:
            self._path.append(robot[:2])
            if self._twin is not None:
                self._twin.decide(time, self._stride_s, robot)

    def figures(self) -> dict[str, float | None]:
        """So far."""
        path, top_speed = np.array(self._path), self._people.layout.scenario.robot.max_speed
        delay = 0.0
        if self._twin is not None and isinstance(self._people, SimulatedPeople):
            real, free = (crowd.finishing_times(self._time) for crowd in (self._people, self._twin))
            delay = float(np.nansum(real - free))
        return {
            "personal_space_s": round(self._close_steps * self._dt, 6),
            "jerk_rms": jerk_rms(path, self._stride_s),
            "frozen_s": round(frozen_time(path, self._stride_s, top_speed), 6),
            "people_delay_s": round(delay, 6),
        }


def jerk_rms(path: Array, dt: float) -> float | None:
    """In m/s³, from positions [S, 2] that are `dt` apart; None if there are too few."""
    if len(path) < 4:
        return None
    return float(np.sqrt(np.mean(lengths(np.diff(path, 3, axis=0)) ** 2)) / dt**3)


def frozen_time(path: Array, dt: float, max_speed: float) -> float:
    """Seconds inside any second in which the base nets under a tenth of what it could cover."""
    span = round(_FROZEN_WINDOW_S / dt)
    if len(path) <= span:
        return 0.0
    stalled = lengths(path[span:] - path[:-span]) < _FROZEN_SHARE * max_speed * span * dt
    return float(np.count_nonzero(np.convolve(stalled, np.ones(span))) * dt)
