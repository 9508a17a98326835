"""Inverse kinematics of the Panda's tool point, by damped least squares."""

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.panda import HAND, TCP_Z, cross, link_frames, twists

LIMIT_MARGIN = 0.08
"""Solutions stay this far inside the joint limits, in radians."""
_TOLERANCE, _ITERATIONS, _MAX_STEP = 2e-5, 60, 0.4


@kernel
def solve_ik(seeds: Array, points: Array, rotations: Array, limits: Array) -> Array:
    """Joints [N, P, 7] that take the tool through `points` [N, P, 3] at `rotations` [N, 3, 3].

    Each of the N chains starts from its seed [N, 7], and each solution seeds the next.
    A chain is NaN from the first point that it cannot reach within `limits` [2, 7].
    """
    solutions = np.full((points.shape[0], points.shape[1], 7), np.nan)
    for n in range(len(points)):
        joints = seeds[n].copy()
        for p in range(points.shape[1]):
            if not _converge(joints, points[n, p], rotations[n], limits):
                break
            for joint in range(7):
                solutions[n, p, joint] = joints[joint]
    return solutions


@kernel
def _converge(joints: Array, point: Array, rotation: Array, limits: Array) -> bool:
    jacobian, error, tool, system = np.empty((6, 7)), np.empty(6), np.empty(3), np.empty((7, 8))
    for _ in range(_ITERATIONS):
        frames = link_frames(joints)
        hand, motion, alignment = frames[HAND], twists(frames), 0.0
        for k in range(3):
            tool[k] = hand[k, 3] + TCP_Z * hand[k, 2]
            error[k], error[3 + k] = point[k] - tool[k], 0.0
        for axis in range(3):
            turn = cross(hand[:, axis], rotation[:, axis])
            for k in range(3):
                error[3 + k] += turn[k] / 2
                alignment += hand[k, axis] * rotation[k, axis]
        if _largest(error) < _TOLERANCE:
            return alignment > 2  # Half a turn away, the error vanishes too.
        for joint in range(7):
            swing = cross(motion[joint, 1], tool)
            for k in range(3):
                jacobian[k, joint] = motion[joint, 0, k] + swing[k]
                jacobian[3 + k, joint] = motion[joint, 1, k]
        _normal_equations(jacobian, error, joints, limits, system)
        step = _eliminate(system)
        scale = _MAX_STEP / max(_largest(step), _MAX_STEP)
        for joint in range(7):
            low, high = limits[0, joint] + LIMIT_MARGIN, limits[1, joint] - LIMIT_MARGIN
            joints[joint] = min(max(joints[joint] + scale * step[joint], low), high)
    return False


@kernel
def _largest(values: Array) -> float:
    largest = 0.0
    for value in values:
        largest = max(largest, abs(value))
    return largest


@kernel
def _normal_equations(
    jacobian: Array, error: Array, joints: Array, limits: Array, system: Array
) -> None:
    """Fill [7, 8] with JᵀJ + damping beside Jᵀe. A joint near a limit is damped more."""
    for row in range(7):
        for column in range(8):
            total = 0.0
            for k in range(6):
                total += jacobian[k, row] * (jacobian[k, column] if column < 7 else error[k])
            system[row, column] = total
        room = min(joints[row] - limits[0, row], limits[1, row] - joints[row])
        system[row, row] += (1e-4 + 0.02 * _largest(error)) * (1 + 0.5 / max(room, 0.05) ** 2)


@kernel
def _eliminate(system: Array) -> Array:
    """Solve a positive-definite augmented system; `linalg.solve` takes seconds to compile."""
    size = len(system)
    for pivot in range(size):
        for row in range(size):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(pivot, size + 1):
                    system[row, column] -= factor * system[pivot, column]
    solution = np.empty(size)
    for row in range(size):
        solution[row] = system[row, size] / system[row, row]
    return solution
