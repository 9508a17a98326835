"""Moves rigid groups of solids onto a cloud: point-to-plane ICP on their exact surfaces.

A point pairs only with a face that looks the way its normal does. That tells the two sides of a
thin board apart, even from a start that is off by more than the board's thickness.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.solids import Solid
from franka_bridge.calibration.clouds import Cloud
from franka_bridge.calibration.poses import displaced, from_vector
from franka_bridge.calibration.rays import ROUND_AXES

_COARSE_GATES_M = np.repeat([0.12, 0.08, 0.05, 0.03, 0.02, 0.012], 3)
_FINE_GATES_M = np.repeat([0.01, 0.007], 3)
_COARSE_POINTS, _FINE_POINTS = 3000, 15000
_AGREEING_COSINE = 0.75


@dataclass(frozen=True)
class Body:
    """Solids that move as one. Of a `surface`, only the height and tilt are measured."""

    name: str
    solids: tuple[Solid, ...]
    surface: bool = False

    @property
    def centre(self) -> Array:
        """[3] the point that it turns about."""
        return np.mean([solid.position for solid in self.solids], axis=0)

    @property
    def radius(self) -> float:
        """From the centre to the furthest corner, at most."""
        reaches = (
            lengths(s.position - self.centre) + np.linalg.norm(s.size) / 2 for s in self.solids
        )
        return float(max(reaches))

    @property
    def freedoms(self) -> Array:
        """Columns [6, F] that span the turns and shifts which can be told apart."""
        shape = self.solids[0].shape if len(self.solids) == 1 else "box"
        kept = {"box": [0, 1, 2, 3, 4, 5], "cylinder": [0, 1, 3, 4, 5], "sphere": [3, 4, 5]}[shape]
        return np.kron(np.eye(2), self.solids[0].rotation)[:, [0, 1, 5] if self.surface else kept]


class Contacts(NamedTuple):
    """A body's points: themselves, its normals there [N, 3], and their heights above it [N]."""

    cloud: Cloud
    normals: Array
    heights: Array
    solids: Array


@dataclass(frozen=True)
class Fit:
    """A body where the cloud puts it.

    Attributes:
        counts: How many points lie on each of its solids.
        rms_m: Their distance from its surface.
        support: How many points' worth of evidence hold its loosest motion.
        loosest: That motion, in words.
        error_m: How far single views disagree with its worst solid, plus three standard errors.
    """

    body: Body
    counts: Array
    rms_m: float = 0.0
    support: float = 0.0
    loosest: str = ""
    error_m: float = 0.0


def fit_bodies(bodies: Sequence[Body], cloud: Cloud) -> list[Fit]:
    """Fit them all at once, so that each point goes to the body that explains it best."""
    cloud = cloud.select(lengths(cloud.normals) > 0)
    for gates, count in ((_COARSE_GATES_M, _COARSE_POINTS), (_FINE_GATES_M, _FINE_POINTS)):
        coarse, sample = gates is _COARSE_GATES_M, _sample(bodies, cloud, count, gates[0])
        for gate in gates:
            pairs = zip(bodies, _pair(bodies, sample, gate, coarse), strict=True)
            bodies = [_step(body, contacts, gate) for body, contacts in pairs]
    return list(map(_judge, bodies, _pair(bodies, cloud, _FINE_GATES_M[0], coarse=False)))


def _sample(bodies: Sequence[Body], cloud: Cloud, count: int, gate: float) -> Cloud:
    """Up to `count` points around each body, so that small ones are not crowded out."""
    rng, rows = np.random.default_rng(0), []
    for body in bodies:
        near = np.flatnonzero(lengths(cloud.points - body.centre) < body.radius + gate / 3)
        rows.append(rng.permutation(near)[:count])
    return cloud.select(np.unique(np.concatenate(rows)))


def _pair(bodies: Sequence[Body], cloud: Cloud, gate: float, coarse: bool) -> list[Contacts]:
    nearest, owners = np.full(len(cloud), gate), np.full((len(cloud), 2), -1)
    normals, heights = np.zeros((len(cloud), 3)), np.zeros(len(cloud))
    for index, body in enumerate(bodies):
        for part, solid in enumerate(body.solids):
            rotation = solid.rotation
            local = (cloud.points - solid.position) @ rotation
            inside = np.abs(local) < np.array(solid.size) / 2 + gate
            rows = np.flatnonzero(inside[:, 0] & inside[:, 1] & inside[:, 2])
            measured = cloud.normals[rows] @ rotation
            offsets, outward = _facing(solid, local[rows], measured, coarse)
            distances = lengths(offsets)
            won = (distances < nearest[rows]) & (_dot(outward, measured) > _AGREEING_COSINE)
            rows = rows[won]
            nearest[rows], owners[rows] = distances[won], (index, part)
            normals[rows], heights[rows] = outward[won] @ rotation.T, _dot(offsets, outward)[won]
    owned = (np.flatnonzero(owners[:, 0] == index) for index in range(len(bodies)))
    return [Contacts(cloud.select(r), normals[r], heights[r], owners[r, 1]) for r in owned]


def _facing(solid: Solid, points: Array, normals: Array, coarse: bool) -> tuple[Array, Array]:
    """Offsets [N, 3] of local points from the face that looks their way, and its normals there."""
    half, curved = np.array(solid.size) / 2, ROUND_AXES[solid.shape]
    axis, rows = np.abs(normals).argmax(1), np.arange(len(points))
    outward = np.zeros_like(points)
    outward[rows, axis] = np.sign(normals[rows, axis])
    on_face = np.where(outward != 0, outward * half, np.clip(points, -half, half))
    if curved:
        on_curve = axis < curved
        # From far off, a point's normal says better than its position which part it is on.
        across = np.where(on_curve[:, None] & coarse, normals, points)[:, :curved]
        radii = np.maximum(lengths(across), 1e-9)[:, None]
        reach = np.where(on_curve[:, None], half[0], np.minimum(radii, half[0]))
        on_face[:, :curved] = across / radii * reach
        outward[on_curve, :curved] = (across / radii)[on_curve]
    return points - on_face, outward


def _slopes(body: Body, contacts: Contacts) -> Array:
    """Change [N, F] of each height with each freedom. Turns count as metres at the radius."""
    arms = (contacts.cloud.points - body.centre) / body.radius
    return np.hstack([np.cross(arms, contacts.normals), contacts.normals]) @ body.freedoms


def _step(body: Body, contacts: Contacts, gate: float) -> Body:
    """One damped Gauss-Newton step on a Cauchy loss."""
    slopes = _slopes(body, contacts)
    weighted = slopes.T / (1 + (3 * contacts.heights / gate) ** 2)
    system = weighted @ slopes + np.eye(slopes.shape[1])
    twist = body.freedoms @ np.linalg.solve(system, weighted @ contacts.heights)
    motion = from_vector(np.concatenate([twist[:3] / body.radius, twist[3:]]))
    motion[:3, 3] += body.centre - motion[:3, :3] @ body.centre
    return replace(body, solids=tuple(displaced(solid, motion) for solid in body.solids))


def _judge(body: Body, contacts: Contacts) -> Fit:
    counts = np.bincount(contacts.solids, minlength=len(body.solids))
    if not counts.any():
        return Fit(body, counts)
    slopes, rms = _slopes(body, contacts), float(np.sqrt(np.mean(contacts.heights**2)))
    strengths, motions = np.linalg.eigh(slopes.T @ slopes)
    loosest, support = np.abs(body.freedoms @ motions[:, 0]).argmax(), max(strengths[0], 1e-6)
    words = f"{'turn about' if loosest < 3 else 'position along'} {'xyz'[loosest % 3]}"
    disagreement = max(_disagreement(contacts, part) for part in np.unique(contacts.solids))
    error = disagreement + 3 * rms / np.sqrt(support)
    return Fit(body, counts, rms, float(support), words, float(error))


def _disagreement(contacts: Contacts, part: int) -> float:
    """Root mean square height of patches: each is one view of one side of one solid.

    Averaging a patch removes the sensor's noise, and leaves errors of pose, scale and size.
    """
    own = contacts.solids == part
    sides = np.hstack([contacts.normals[own], -contacts.normals[own]]).argmax(1)
    _, patches, counts = np.unique(
        6 * contacts.cloud.views[own] + sides, return_inverse=True, return_counts=True
    )
    means = np.bincount(patches, contacts.heights[own]) / counts
    # A few grazing points on a far board should not speak for the whole body.
    return float(np.sqrt(counts @ means**2 / (counts.sum() + 30)))


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)
