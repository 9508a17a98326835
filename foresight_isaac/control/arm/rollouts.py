"""The arm's rollout cost (paper, D.7.3), in blocks of 64 rollouts."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.collision import (
    Workspace,
    make_workspace,
    measure_block,
    measure_part,
)
from foresight_isaac.geometry.fastmath import ONE, ZERO, Lane
from foresight_isaac.geometry.jit import LANES, inner_kernel, vector_kernel
from foresight_isaac.geometry.spheres import Body

TERMS = ("tracking", "effort", "scene", "self", "payload", "hand")


class ArmProblem(NamedTuple):
    """One tick's inputs, all float32.

    Attributes:
        joints: [7].
        velocity: [7].
        reference: [H, 7] joints to be at after each step.
        feedforward: [H, 7] velocities that would get there.
        comfort: [H] clearance below which a step costs.
        limits: [2, 7] joint range, beyond which a step is unsafe.
        hands: [H, M, 17] packed obstacles at each step.
        floor: [3] clearances below which it is unsafe.
    """

    joints: Array
    velocity: Array
    reference: Array
    feedforward: Array
    comfort: Array
    limits: Array
    hands: Array
    floor: Array
    dt: Lane
    max_joint_speed: Lane
    max_joint_accel: Lane
    tracking_weight: Lane
    effort_weight: Lane
    clearance_weight: Lane
    hand_weight: Lane
    hand_margin: Lane


@vector_kernel
def roll_out(
    controls: Array, problem: ArmProblem, body: Body, solids: Array
) -> tuple[Array, Array, Array]:
    """Joints [H, 7, N], `TERMS` [6, N] and unsafe steps [N], for joint speeds [H, 7, N]."""
    steps, _, count = controls.shape
    positions, terms = np.empty((steps, 7, count), f32), np.zeros((len(TERMS), count), f32)
    unsafe, work = np.zeros(count, f32), make_workspace(body)
    speeds, broken = np.empty((7, LANES), f32), np.empty(LANES, f32)
    for first in range(0, count, LANES):
        for j in range(7):
            for lane in range(LANES):
                work.joints[j, lane], speeds[j, lane] = problem.joints[j], problem.velocity[j]
        _roll_block(
            first, controls, positions, terms, unsafe, speeds, broken, problem, work, body, solids
        )
    return positions, terms, unsafe


@inner_kernel
def _roll_block(
    first: int,
    controls: Array,
    positions: Array,
    terms: Array,
    unsafe: Array,
    speeds: Array,
    broken: Array,
    problem: ArmProblem,
    work: Workspace,
    body: Body,
    solids: Array,
) -> None:
    dt, top = problem.dt, problem.max_joint_speed
    change, floor = problem.max_joint_accel * dt, problem.floor
    tracking, effort, total = terms[0, first:], terms[1, first:], unsafe[first:]
    for t in range(len(controls)):
        for lane in range(LANES):
            broken[lane] = ZERO
        for j in range(7):
            u, out, q, v = (
                controls[t, j, first:],
                positions[t, j, first:],
                work.joints[j],
                speeds[j],
            )
            target, feedforward = problem.reference[t, j], problem.feedforward[t, j]
            low, high = (
                min(problem.limits[0, j], problem.joints[j]),
                max(problem.limits[1, j], problem.joints[j]),
            )
            for lane in range(LANES):
                speed = min(max(min(max(u[lane], -top), top), v[lane] - change), v[lane] + change)
                u[lane] = v[lane] = speed
            for lane in range(LANES):
                out[lane] = q[lane] = q[lane] + v[lane] * dt
            for lane in range(LANES):
                error, extra = q[lane] - target, v[lane] - feedforward
                tracking[lane] += problem.tracking_weight * error * error
                effort[lane] += problem.effort_weight * extra * extra
            for lane in range(LANES):
                broken[lane] += ONE if (q[lane] < low) | (q[lane] > high) else ZERO
        comfort = problem.comfort[t]
        measure_block(work, body, solids, max(comfort, floor[0], floor[1], floor[2]))
        for channel in range(3):
            gaps, cost, least = work.gaps[channel], terms[2 + channel, first:], floor[channel]
            for lane in range(LANES):
                intrusion = max(comfort - gaps[lane], ZERO) / comfort
                cost[lane] += problem.clearance_weight * intrusion * intrusion
                broken[lane] += ONE if gaps[lane] < least else ZERO
        for lane in range(LANES):
            total[lane] += min(broken[lane], ONE)
        if problem.hands.shape[1]:
            _add_hand_cost(terms[5, first:], problem.hands[t], problem, work, body)


@inner_kernel
def _add_hand_cost(
    cost: Array, hands: Array, problem: ArmProblem, work: Workspace, body: Body
) -> None:
    """Hands cost but are never unsafe: a forecast must not be able to outvote the shelf."""
    gaps, margin = work.gaps[0], problem.hand_margin
    for lane in range(LANES):
        gaps[lane] = margin
    for tree in range(3, len(body.trees)):  # The links before these cannot move out of the way.
        measure_part(work, body, tree, hands, margin, gaps)
    for lane in range(LANES):
        intrusion = ONE - gaps[lane] / margin
        cost[lane] += problem.hand_weight * intrusion * intrusion
