"""An episode, made small enough to embed in a report. `report/replay.js` draws it."""

import gzip
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.results import Trace
from foresight_isaac.core.rotations import rotation_matrix
from foresight_isaac.geometry import panda
from foresight_isaac.scenario.crowd_layout import CrowdLayout

if TYPE_CHECKING:
    from foresight_isaac.sim.headless import Run

MAX_FRAMES, MAX_PEOPLE, MAX_CONTACTS = 240, 60, 40


def pack_replay(run: "Run") -> bytes:
    """Gzipped JSON. Frames are spread evenly, and one is kept on each side of every contact."""
    times, contacts = run.trace["t"], run.result.contact_log[:MAX_CONTACTS]
    after = np.searchsorted(times, [contact["time_s"] for contact in contacts])
    even = np.linspace(0, len(times) - 1, MAX_FRAMES).round()
    frames = np.unique(np.r_[even, after, after - 1].clip(0, len(times) - 1)).astype(int)
    scene = (
        _floor(run.layout, run.trace, frames)
        if isinstance(run.layout, CrowdLayout)
        else _cell(run.layout, run.trace, frames)
    )
    replay = {"t": times[frames].round(2).tolist(), "contacts": contacts} | scene
    replay["unmarked"] = len(run.result.contact_log) - len(contacts)
    return gzip.compress(json.dumps(replay, separators=(",", ":")).encode(), 6, mtime=0)


def _floor(layout: CrowdLayout, trace: Trace, frames: Array) -> dict[str, Any]:
    robot, people, cfg = trace["robot"][frames], trace["people"][frames], layout.scenario
    gaps = np.nan_to_num(lengths(people - robot[:, None]), nan=np.inf).min(0)
    nearest = np.argsort(gaps)[: min(MAX_PEOPLE, np.isfinite(gaps).sum())]
    return {
        "kind": "floor",
        "walls": layout.walls.round(3).tolist(),
        "goal": [*layout.goal.round(3), cfg.robot.goal_tolerance],
        "radii": [cfg.robot.radius, cfg.crowd.radius],
        "robot": _track(robot),
        "heading": _track(trace["heading"][frames, None]) if "heading" in trace else None,
        "people": [_track(people[:, person], 100) for person in nearest],
        "hidden": int(np.isfinite(gaps).sum()) - len(nearest),
    }


def _cell(layout: Any, trace: Trace, frames: Array) -> dict[str, Any]:
    """The arm is a chain through its joints, and ends between its fingertips."""
    chains = [
        [*panda.link_frames(joints)[[0, 1, 3, 4, 5, 7, 8], :, 3], panda.tool_point(joints)]
        for joints in np.ascontiguousarray(trace["robot"][frames, :7])
    ]
    hands = trace["hands"][frames] if "hands" in trace else np.empty((len(frames), 0, 7))
    poses = [np.array([[*solid.position, *solid.rpy]]) for solid in layout.solids]
    for box, index in enumerate(layout.scenario.box_indices if "boxes" in trace else ()):
        poses[index] = trace["boxes"][frames, box]
    return {
        "kind": "cell",
        "solids": [
            {"shape": solid.shape, "size": solid.size, "pose": _track(_placements(pose))}
            for solid, pose in zip(layout.solids, poses, strict=True)
        ],
        "arm": _track(np.reshape(chains, (len(frames), -1))),
        "object": _track(trace["object"][frames]) if "object" in trace else None,
        "radius": layout.scenario.object.radius if "object" in trace else None,
        "hands": [_track(hand[:, :6]) for hand in hands.swapaxes(0, 1)],
    }


def _placements(poses: Array) -> Array:
    """From positions with roll, pitch and yaw [S, 6] to positions with three axes [S, 12]."""
    return np.array([[*pose[:3], *rotation_matrix(pose[3:]).T.flat] for pose in poses])


def _track(values: Array, scale: int = 1000) -> dict[str, Any]:
    """Rows [S, d] as whole steps from the last row present, which compress well; None if absent."""
    present: Any = np.isfinite(values).all(1)
    whole = (values[present] * scale).round().astype(np.int64)
    steps = iter(np.diff(whole, axis=0, prepend=0).tolist())
    return {"scale": scale, "steps": [next(steps) if there else None for there in present]}
