"""Colliders as the arm's planner knows them: boxes, cylinders and spheres that contain them."""

from typing import Any

import numpy as np
from scipy.linalg import polar

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.rotations import roll_pitch_yaw
from foresight_isaac.scenario.shelf import ObstacleCfg
from foresight_isaac.stage.colliders import Collider

SHOULDER, REACH_M = np.array([0, 0, 0.333]), 1.2
"""No part of the arm, its hand or what it holds goes farther than this from the shoulder."""
_PROP_M = 0.3
"""A mesh smaller than this gets one box. A larger one gets several, so that a shelf stays open."""
_CELL_M, _SLACK_M, _THINNEST_M = 0.05, 0.02, 0.001


def enclose(collider: Collider) -> list[ObstacleCfg]:
    """Solids that cover as much of the collider as the arm can reach."""
    # Stretch first, then turn. A shear or a mirror is part of the stretch.
    axes, stretch = polar(collider.matrix[:3, :3], side="left")
    if np.linalg.det(axes) < 0:
        axes, stretch = -axes, -stretch
    origin, points = collider.matrix[3, :3], collider.points @ stretch
    shoulder, boxes = axes @ (SHOULDER - origin), _bounds(points[None])
    shape: Any = "box"
    scales = np.abs(np.diag(stretch))
    if collider.round and np.allclose(np.abs(stretch), np.diag(scales), atol=1e-6 * scales.max()):
        equal = scales[: 3 if collider.round == "sphere" else 2]
        shape = collider.round if np.ptp(equal) <= 1e-6 * scales.max() else "box"
    if shape != "box":
        boxes = _bounds(np.array([[-1], [1]]) * (collider.radii * scales)[None, None])
    elif collider.faces is not None and np.ptp(points, axis=0).max() > _PROP_M:
        faces = _bounds(points[collider.faces])
        boxes = _merged(_binned(faces[_within_reach(faces, shoulder)]))
    solids = []
    for low, high in boxes[_within_reach(boxes, shoulder)]:
        size = np.maximum(high - low, _THINNEST_M).round(6)
        size[: {"box": 1, "cylinder": 2, "sphere": 3}[shape]] = size[0]
        keys = {"size": size, "position": (origin + (low + high) / 2 @ axes).round(6)}
        keys["rpy"] = np.round(roll_pitch_yaw(axes.T), 8)
        solids.append(ObstacleCfg.from_table(keys | {"name": collider.path, "shape": shape}))
    return solids


def _bounds(groups: Array) -> Array:
    """Lower and upper corners [N, 2, 3] of groups of points [N, M, 3]."""
    return np.stack([groups.min(1), groups.max(1)], axis=1)


def _within_reach(boxes: Array, point: Array) -> Array:
    return np.linalg.norm(point.clip(boxes[:, 0], boxes[:, 1]) - point, axis=1) < REACH_M


def _binned(boxes: Array) -> Array:
    """One box for all those that span the same cells, which bounds the work on a dense mesh."""
    cells, bins = np.unique(np.floor(boxes / _CELL_M).reshape(-1, 6), axis=0, return_inverse=True)
    low, high = np.full((len(cells), 3), np.inf), np.full((len(cells), 3), -np.inf)
    np.minimum.at(low, bins.ravel(), boxes[:, 0])
    np.maximum.at(high, bins.ravel(), boxes[:, 1])
    return np.stack([low, high], axis=1)


def _merged(boxes: Array) -> Array:
    """Join any two boxes whose joint box wastes next to no room."""
    kept = np.empty((0, 2, 3))
    for box in boxes[np.argsort(-_volume(boxes), kind="stable")]:
        while len(kept):
            joint = np.stack([np.minimum(kept[:, 0], box[0]), np.maximum(kept[:, 1], box[1])], 1)
            waste = _volume(joint) - _volume(kept) - _volume(box)
            if waste[best := waste.argmin()] > 0:
                break
            box, kept = joint[best], np.delete(kept, best, axis=0)
        kept = np.concatenate([kept, box[None]])
    return kept


def _volume(boxes: Array) -> Array:
    return (boxes[..., 1, :] - boxes[..., 0, :] + _SLACK_M).prod(-1)
