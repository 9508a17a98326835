"""A scenario that sends the robot through a recorded crowd."""

from typing import Any

import numpy as np

from foresight_isaac.recordings.recording import Recording

_SHORTEST_TRIP_M = 6.0


def replay_table(recording: Recording, name: str, location: str) -> dict[str, Any]:
    """The keys of a trip along the crowd's main axis, through its middle, from end to end."""
    points = np.concatenate([track[:, 1:] for track in recording.tracks])
    middle = np.median(points, axis=0)
    axis = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    axis *= np.sign(axis[np.abs(axis).argmax()])
    low, high = np.quantile((points - middle) @ axis, [0.01, 0.99])
    ends = min(low, -_SHORTEST_TRIP_M / 2), max(high, _SHORTEST_TRIP_M / 2)
    start, goal = ((middle + end * axis).round(2).tolist() for end in ends)
    return {
        "kind": "crowd",
        "description": f"Through the recorded crowd of {name}",
        "timeout_s": min(max(60, round(4 * (ends[1] - ends[0]))), 3600),
        "robot": {"start": start, "goal": goal},
        "crowd": {
            "model": "replay",
            "recording": location,
            "fps": recording.fps,
            "unit": recording.unit,
        },
    }
