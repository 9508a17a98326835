"""What every reader of people's trajectories returns."""

from dataclasses import dataclass, field

import numpy as np

from foresight_isaac.core.arrays import Array


@dataclass(frozen=True)
class Recording:
    """One file's people, and its robot and walls if it has any.

    Attributes:
        tracks: Each [samples, 3] of seconds from the start and x, y in metres. Someone who goes
            unseen for over 2 s gets a new track.
        fps: How far the file's time column advances in a second.
        unit: Of the file's positions.
        robot: The robot's track in the same form, in pieces if it comes and goes.
        walls: [W, 4] segments x0, y0, x1, y1.
        scene: Shared by the files of one take, which belong on one side of a training split.
    """

    tracks: list[Array]
    fps: float
    unit: str
    robot: list[Array] = field(default_factory=list)
    walls: Array = field(default_factory=lambda: np.empty((0, 4)))
    scene: str = ""

    @property
    def duration(self) -> float:
        """Seconds until the last sample."""
        return max(float(track[-1, 0]) for track in self.tracks)

    def robot_at(self, times: Array) -> Array:
        """The robot's positions [..., 2] at `times` [...]; NaN while there is none."""
        positions = np.full((*np.shape(times), 2), np.nan)
        for track in self.robot:
            found = sample(track, times)
            positions = np.where(np.isnan(found), positions, found)
        return positions


def sample(track: Array, times: Array) -> Array:
    """Positions [..., 2] along a track [samples, 3] at `times` [...]; NaN beyond its ends."""
    positions = np.stack([np.interp(times, track[:, 0], track[:, axis]) for axis in (1, 2)], -1)
    positions[(times < track[0, 0] - 1e-6) | (times > track[-1, 0] + 1e-6)] = np.nan
    return positions
