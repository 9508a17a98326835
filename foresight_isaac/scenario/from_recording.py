"""A scenario that sends the robot through a recorded crowd."""

from typing import Any

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.geometry.planar import wall_distance
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.scenario.crowd import MAX_WALLS

_SHORTEST_TRIP_M, _LONGEST_TRIP_M = 6.0, 100.0
_ROBOT_TRIP_M = 2.0
"""A recorded robot that ranged less far than this was parked."""
_WALL_ROOM_M, _FARTHEST_M = 0.55, 1e5


def replay_table(recording: Recording, name: str, crowd: dict[str, Any]) -> dict[str, Any]:
    """A scenario's keys. `crowd` holds the recording's location, and the options that read it."""
    if len(recording.walls) > MAX_WALLS:
        raise InputError(f"--walls: makes {len(recording.walls)} walls; the limit is {MAX_WALLS}")
    start, goal = _trip(recording).round(2)
    if np.abs([start, goal]).max() > _FARTHEST_M:
        raise InputError(
            f"{name}: a scenario lies within {_FARTHEST_M / 1000:g} km of its origin; "
            f"subtract ({start[0]:.0f}, {start[1]:.0f}) m from the positions"
        )
    walls = {"walls": recording.walls.tolist()} if len(recording.walls) else {}
    return {
        "kind": "crowd",
        "description": f"Through the recorded crowd of {name}",
        "timeout_s": max(60, round(4 * float(lengths(goal - start)))),
        **walls,
        "robot": {"start": start.tolist(), "goal": goal.tolist()},
        "crowd": {"model": "replay"} | crowd,
    }


def _trip(recording: Recording) -> Array:
    """Start and goal [2, 2]: across the recorded robot's range, or else the crowd's."""
    people = np.concatenate(recording.tracks)[:, 1:]
    ends = _ends(people, _SHORTEST_TRIP_M)
    if recording.robot:
        driven = np.concatenate(recording.robot)[:, 1:]
        start, goal = (_nearest(driven, end) for end in _ends(driven, 0.0))
        if lengths(goal - start) > _ROBOT_TRIP_M:
            onward = lengths(start - driven[0]) <= lengths(goal - driven[0])
            ends = np.array([start, goal] if onward else [goal, start])
    if not len(recording.walls):
        return ends
    # Someone has walked there, so it is on the right side of the walls.
    places = np.unique(np.concatenate(recording.tracks + recording.robot)[:, 1:].round(1), axis=0)
    free = places[[wall_distance(x, y, recording.walls) > _WALL_ROOM_M for x, y in places]]
    if not len(free):
        raise InputError("--walls: they leave the robot no room where the people walk")
    return np.array([_nearest(free, end) for end in ends])


def _ends(points: Array, shortest: float) -> Array:
    """Of the main axis of points [M, 2], through their middle."""
    middle = np.median(points, axis=0)
    axis = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    axis *= np.sign(axis[np.abs(axis).argmax()])
    reach = np.quantile((points - middle) @ axis, [0.01, 0.99])
    reach = np.clip(np.abs(reach), shortest / 2, _LONGEST_TRIP_M / 2) * [-1, 1]
    return middle + reach[:, None] * axis


def _nearest(points: Array, target: Array) -> Array:
    return points[lengths(points - target).argmin()]
