"""Slow, plain NumPy versions of the compiled kernels."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import norm

from foresight_isaac.geometry import panda


def world_spheres(joints, body, towards=(0, 0, 0)):
    """For each part, its sphere centres, or their surface points in a direction of the link's."""
    frames, parts = panda.link_frames(np.asarray(joints, float)), []
    for tree, (link, _, _) in enumerate(body.trees):
        spheres = body.leaves(tree).astype(float)
        points = spheres[:, :3] + spheres[:, 3:] * towards
        parts.append(points @ frames[link, :, :3].T + frames[link, :, 3])
    return parts


def plain_clearances(joints, body, solids):
    radii = [body.leaves(tree)[:, 3] for tree in range(len(body.trees))]
    gaps = np.full((len(joints), 3), np.inf)
    for gap, q in zip(gaps, joints, strict=True):
        centres = world_spheres(q, body)
        for tree, (_, _, channel) in list(enumerate(body.trees))[1:]:
            nearest = min((solid.distance(centres[tree]) - radii[tree]).min() for solid in solids)
            gap[channel] = min(gap[channel], nearest)
        gap[1] = min(
            (cdist(centres[a], centres[b]) - radii[a][:, None] - radii[b]).min()
            for a, b in body.pairs
        )
    return gaps


def nearest_on_segment(a, b):
    """The point of segment ab nearest to the origin."""
    step = b - a
    return a + np.clip(-(a @ step) / max(step @ step, 1e-12), 0, 1) * step


def base_rollout(controls, p):
    """Positions and cost terms of one sequence [H, 2]; Eqs. 47, 48, 53 and 55 of the paper."""
    position, velocity, positions, terms = np.zeros(2), p.rates.astype(float), [], np.zeros(4)
    for t, control in enumerate(controls.astype(float)):
        speed = np.linalg.norm(control, np.inf if p.per_axis_speed else 2)
        command, start, before = control / max(speed / p.max_speed, 1), position, velocity
        for _ in range(400):
            change, h = command - velocity, p.dt / 400
            change *= min(1, p.max_accel * h / max(np.linalg.norm(change), 1e-12))
            position, velocity = position + (velocity + change / 2) * h, velocity + change
        gap = min(
            np.linalg.norm(nearest_on_segment(w[:2] - position, w[2:] - position)) for w in p.walls
        )
        risk = 0
        for weight, mean, covariance in zip(p.weights, p.means, p.covariances, strict=True):
            offset = mean[t + 1] - position
            offset = nearest_on_segment(mean[t] - start, offset) if p.swept else offset
            distance = np.linalg.norm(offset)
            risk += weight * norm.cdf(
                (p.reach - distance) * distance / np.sqrt(offset @ covariance[t] @ offset)
            )
        terms += [
            p.goal_weight * np.linalg.norm(position - p.targets[t]),
            p.wall_weight * np.logaddexp(0, (p.wall_margin + p.radius - gap) / p.wall_softness),
            p.risk_weights[t] * np.logaddexp(0, (risk - p.risk_budget) / p.risk_softness) ** 2,
            p.smoothness_weight * np.square(velocity - before).sum(),
        ]
        positions.append(position)
    return np.array(positions), terms


def arm_rollout(controls, p, body, solids, forearms, radius):
    """Joints, cost terms and the number of unsafe steps of one sequence [H, 7]."""
    speeds, speed, change = [], p.velocity.astype(float), p.max_joint_accel * p.dt
    for control in controls:
        speed = control.clip(-p.max_joint_speed, p.max_joint_speed).clip(
            speed - change, speed + change
        )
        speeds.append(speed)
    joints = p.joints + np.cumsum(speeds, axis=0) * p.dt
    gaps = plain_clearances(joints, body, solids)
    to_hand = [
        min(
            np.linalg.norm(
                nearest_on_segment(*(ends.reshape(2, 3) - frames[int(link)] @ [*xyz, 1]))
            )
            - size
            for *xyz, size, link in p.outline
        )
        for frames, ends in zip(map(panda.link_frames, joints), forearms, strict=True)
    ]
    terms = [
        p.tracking_weight * np.square(joints - p.reference).sum(),
        p.effort_weight * np.square(speeds - p.feedforward).sum(),
        *p.clearance_weight * np.square((1 - gaps / p.comfort[:, None]).clip(min=0)).sum(0),
        p.hand_weight
        * p.chances[0]
        * np.square((1 - (np.array(to_hand) - radius) / p.hand_margin).clip(min=0)).sum(),
    ]
    unsafe = (gaps < p.floor).any(1) | ((joints < p.limits[0]) | (joints > p.limits[1])).any(1)
    return joints, np.array(terms), unsafe.sum()
