"""The arm's rollout cost (paper, D.7.3). Rollouts lie along the last axis, in blocks of 64."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from foresight_isaac.control.arm.nearby import (
    Nearby,
    find_nearby,
    make_nearby,
    measure_nearby,
    moved,
    note_strays,
    pose,
    spread_of,
)
from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.collision import (
    FRAME,
    Workspace,
    lower_to_solid,
    make_workspace,
    measure_block,
    place_links,
    place_sphere,
    solid_distance,
    unpack,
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
        chances: [M] the probability of each.
        outline: [S, 5] the few large spheres that keep from them, and the link of each.
        floor: [3] clearances below which it is unsafe.
    """

    joints: Array
    velocity: Array
    reference: Array
    feedforward: Array
    comfort: Array
    limits: Array
    hands: Array
    chances: Array
    outline: Array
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
    unsafe, broken, speeds = np.zeros(count, f32), np.empty(count, f32), np.empty((7, count), f32)
    work, near, swings = make_workspace(body), make_nearby(body), np.zeros((7, LANES), f32)
    frames = np.empty((count // LANES, len(work.frames)), f32)
    for block in range(len(frames)):
        for cell in range(FRAME):
            frames[block, cell] = work.frames[cell]
    joints = np.empty((7, count), f32)
    for j in range(7):
        for n in range(count):
            joints[j, n], speeds[j, n] = problem.joints[j], problem.velocity[j]
    for t in range(steps):
        _advance(t, controls[t], positions[t], joints, speeds, terms, broken, problem)
        _place(joints, frames, swings, work, near, body)
        _score(t, joints, frames, terms, broken, unsafe, problem, work, near, body, solids)
        for hand in range(len(problem.chances)):
            _add_hand_cost(terms[5], t, hand, frames, problem, work, near, body)
    return positions, terms, unsafe


@inner_kernel
def _advance(
    t: int,
    controls: Array,
    positions: Array,
    joints: Array,
    speeds: Array,
    terms: Array,
    broken: Array,
    problem: ArmProblem,
) -> None:
    """One step of the dynamics, with the costs that need no geometry."""
    dt, top, count = problem.dt, problem.max_joint_speed, len(broken)
    change, tracking, effort = problem.max_joint_accel * dt, terms[0], terms[1]
    for n in range(count):
        broken[n] = ZERO
    for j in range(7):
        u, out, q, v = controls[j], positions[j], joints[j], speeds[j]
        target, feedforward = problem.reference[t, j], problem.feedforward[t, j]
        low = min(problem.limits[0, j], problem.joints[j])
        high = max(problem.limits[1, j], problem.joints[j])
        for n in range(count):
            u[n] = v[n] = min(max(min(max(u[n], -top), top), v[n] - change), v[n] + change)
        for n in range(count):
            out[n] = q[n] = q[n] + v[n] * dt
        for n in range(count):
            error, extra = q[n] - target, v[n] - feedforward
            tracking[n] += problem.tracking_weight * error * error
            effort[n] += problem.effort_weight * extra * extra
        for n in range(count):
            broken[n] += ONE if (q[n] < low) | (q[n] > high) else ZERO


@inner_kernel
def _load(work: Workspace, joints: Array, block: int) -> None:
    for j in range(7):
        row = joints[j, block * LANES :]
        for lane in range(LANES):
            work.joints[j, lane] = row[lane]


@inner_kernel
def _place(
    joints: Array, frames: Array, swings: Array, work: Workspace, near: Nearby, body: Body
) -> None:
    """Fill every block's `frames`, and note how far they stray from the first rollout."""
    for block in range(len(frames)):
        _load(work, joints, block)
        place_links(work.joints, frames[block], work.scratch)
        note_strays(near, body, frames[0], frames[block], work.scratch)
        for j in range(7):
            first, q, widest = joints[j, 0], work.joints[j], swings[j]
            for lane in range(LANES):
                widest[lane] += max(abs(q[lane] - first) - widest[lane], ZERO)
    for j in range(7):
        swing = ZERO
        for lane in range(LANES):
            swing, swings[j, lane] = max(swing, swings[j, lane]), ZERO
        near.swings[j] = swing


@inner_kernel
def _score(
    t: int,
    joints: Array,
    frames: Array,
    terms: Array,
    broken: Array,
    unsafe: Array,
    problem: ArmProblem,
    work: Workspace,
    near: Nearby,
    body: Body,
    solids: Array,
) -> None:
    """The three clearances' costs, and whether the step is unsafe."""
    comfort, floor = problem.comfort[t], problem.floor
    cutoff = max(comfort, floor[0], floor[1], floor[2])
    found = find_nearby(near, body, frames[0], solids, cutoff)
    for block in range(len(frames) if found else 0):
        if found < 0:  # Rollouts this far apart are quicker to search a block at a time.
            _load(work, joints, block)
            measure_block(work, body, solids, cutoff)
        else:
            for channel in range(3):
                for lane in range(LANES):
                    work.gaps[channel, lane] = cutoff
            measure_nearby(near, found, body, frames[block], solids, work)
        faults = broken[block * LANES :]
        for channel in range(3):
            gaps, cost = work.gaps[channel], terms[2 + channel, block * LANES :]
            least, scale = floor[channel], problem.clearance_weight / (comfort * comfort)
            for lane in range(LANES):
                intrusion = max(comfort - gaps[lane], ZERO)
                cost[lane] += scale * intrusion * intrusion
                faults[lane] += ONE if gaps[lane] < least else ZERO
    for n in range(len(unsafe)):
        unsafe[n] += min(broken[n], ONE)


@inner_kernel
def _add_hand_cost(
    costs: Array,
    t: int,
    hand: int,
    frames: Array,
    problem: ArmProblem,
    work: Workspace,
    near: Nearby,
    body: Body,
) -> None:
    """Hands cost but are never unsafe: a forecast must not be able to outvote the shelf."""
    capsule, outline, margin = unpack(problem.hands[t, hand]), problem.outline, problem.hand_margin
    lowest, highest = work.spreads, margin
    for row in range(len(outline)):
        sphere, link = outline[row], int(outline[row, 4])
        gap = solid_distance(moved(pose(frames[0], link), sphere), capsule, False) - sphere[3]
        spread = spread_of(near, body, link, sphere) + f32(1e-5)
        lowest[row], highest = gap - spread, min(highest, gap + spread)
    weight, gaps, centre = (
        problem.hand_weight * problem.chances[hand],
        work.gaps[0],
        work.centres[0],
    )
    for block in range(len(frames)):
        touched = False
        for row in range(len(outline)):
            if lowest[row] < highest:
                for lane in range(0 if touched else LANES):
                    gaps[lane] = margin
                place_sphere(frames[block, int(outline[row, 4]) * FRAME :], outline[row], centre)
                lower_to_solid(gaps, centre, outline[row, 3], capsule)
                touched = True
        if not touched:
            return
        cost = costs[block * LANES :]
        for lane in range(LANES):
            intrusion = ONE - gaps[lane] / margin
            cost[lane] += weight * intrusion * intrusion
