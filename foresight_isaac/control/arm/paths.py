"""Joint paths among obstacles: moving them clear, and getting out of tight spots."""

import numpy as np
from scipy.optimize import minimize

from foresight_isaac.control.arm.cell import JOINT_MARGIN
from foresight_isaac.control.arm.free_space import TRANSIT_GAP, FreeSpace
from foresight_isaac.control.arm.outline import placed
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel
from foresight_isaac.geometry.ik import LIMIT_MARGIN, solve_ik
from foresight_isaac.geometry.polyline import arclength, interpolate, resample
from foresight_isaac.geometry.spheres import SELF

WAYPOINTS = 16
_COMFORT = np.array([0.04, 0.015, 0.04])
_NUDGE, _SMOOTHED_SAMPLES = 2e-3, 48
_MARKS = np.array([[0, 0, panda.TCP_Z, 0, panda.HAND], [0, 0, 0, 0, 6]], np.float32)
_PER_RADIAN, _PER_METRE = 0.5, 2.0
"""Link speed binds long before joint speed, so a path's length is mostly the tool's and wrist's."""
_LIMIT_GAP = JOINT_MARGIN + 0.003
_WAY_OUT = np.linspace(0, 0.15, 21)[1:, None]


def inner_range(model: CollisionModel, gap: float = LIMIT_MARGIN) -> Array:
    """Lower and upper angles [2, 7] that keep `gap` from the limits."""
    return model.limits + np.array([[gap], [-gap]])


def way_out(model: CollisionModel, joints: Array, margin: float) -> Array:
    """Joints [M, 7] along the straight move, back or up, that best frees the hand; M may be 1."""
    here, roomy = joints[None], margin + 2 * TRANSIT_GAP

    def room(poses: Array) -> Array:
        return np.delete(model.clearances(poses, roomy), SELF, axis=1).sum(1)

    rotation, up = panda.link_frames(joints)[panda.HAND, :, :3], np.array([0.0, 0.0, 1.0])
    directions = np.array([up, -rotation[:, 2], (up - rotation[:, 2]) / 2])
    chains = solve_ik(
        np.tile(joints, (3, 1)),
        panda.tool_point(joints) + _WAY_OUT * directions[:, None],
        np.tile(rotation, (3, 1, 1)),
        inner_range(model, _LIMIT_GAP - LIMIT_MARGIN),
    )
    space, best, most = FreeSpace.between(model, here, margin), here, room(here)[0] + 0.001
    for chain in chains:
        move = np.vstack([here, chain])
        smooth_steps = np.abs(np.diff(move, axis=0)).max(1) < 0.15
        move = move[: 1 + np.cumprod(smooth_steps).sum()]
        gains = room(move) - 1e-5 * np.arange(len(move))
        move = move[: gains.argmax() + 1]
        if gains.max() > most and space.relaxed().admits(move):
            best, most = move, gains.max()
    return best


def roomiest(model: CollisionModel, goal: Array, tolerance: float, enough: float) -> Array | None:
    """The pose [7] within `tolerance` of `goal` with the most clearance, up to `enough`.

    None if every such pose is at a joint limit, or beyond.
    """
    low, high = inner_range(model, _LIMIT_GAP)
    low, high = np.maximum(low, goal - tolerance), np.minimum(high, goal + tolerance)
    if (low > high).any():
        return None
    rng, best = np.random.default_rng(0), goal.clip(low, high)
    for spread in tolerance * 0.7 ** np.arange(10):
        poses = np.vstack([best, rng.normal(best, spread, (127, 7)).clip(low, high)])
        gaps = model.clearances(poses, enough).min(1)
        best = poses[(gaps - 0.01 * lengths(poses - goal)).argmax()]
        if gaps[0] >= enough - 1e-6:
            break
    return best


def path_length(path: Array) -> float:
    """Of joints [L, 7], in a measure that goes with the time that it takes."""
    return float(arclength(_measured(resample(path, 2 * WAYPOINTS)))[-1])


def _measured(poses: Array) -> Array:
    marks = placed(_MARKS, poses)[..., :3].reshape(len(poses), -1)
    return np.hstack([_PER_RADIAN * poses, _PER_METRE * marks])


def smooth(model: CollisionModel, path: Array, iterations: int = 45) -> Array:
    """Move the inner waypoints of `path` [L, 7] to make it quicker, and to gain clearance."""
    count, (low, high) = len(path), inner_range(model)
    fractions = np.linspace(0, 1, count)
    blend = interpolate(np.linspace(0, 1, _SMOOTHED_SAMPLES + 2)[1:-1], fractions, np.eye(count))
    # In a basis of sine waves scaled by their frequency, path length is well conditioned.
    waves = np.arange(1, count - 1)
    basis = np.sin(np.pi * np.outer(fractions, waves)) / waves
    nudges = np.vstack([np.zeros(7), _NUDGE * np.eye(7)])

    def objective(flat: Array) -> tuple[float, Array]:
        points = path + basis @ flat.reshape(-1, 7)
        places = _measured((points[:, None] + nudges).reshape(-1, 7)).reshape(count, 8, -1)
        steps = np.diff(places[:, 0], axis=0)
        gaps = model.clearances(((blend @ points)[:, None] + nudges).reshape(-1, 7), _COMFORT.max())
        intrusion = (_COMFORT - gaps.reshape(-1, 8, 3)).clip(min=0)
        penalty = 400 * np.square(intrusion).sum(-1)
        excess = points - points.clip(low + 0.03, high - 0.03)
        gradient = blend.T @ (penalty[:, 1:] - penalty[:, :1]) / _NUDGE + 200 * excess
        slopes = (places[1:-1, 1:] - places[1:-1, :1]) / _NUDGE
        gradient[1:-1] += 2 * count * np.einsum("lji,li->lj", slopes, steps[:-1] - steps[1:])
        cost = penalty[:, 0].sum() + 100 * np.square(excess).sum() + count * np.square(steps).sum()
        return cost, (basis.T @ gradient).ravel()

    options = {"maxfun": iterations, "maxiter": iterations, "maxls": 6, "ftol": 1e-5}
    # The first step of L-BFGS has unit length, which would jump over obstacles.
    scale = 0.05

    def scaled(flat: Array) -> tuple[float, Array]:
        cost, gradient = objective(scale * flat)
        return cost, scale * gradient

    best = minimize(scaled, np.zeros(7 * len(waves)), jac=True, method="L-BFGS-B", options=options)
    smoothed = path + basis @ (scale * best.x).reshape(-1, 7)
    smoothed[1:-1] = smoothed[1:-1].clip(low, high)
    return smoothed
