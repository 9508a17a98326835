"""Cover meshes with spheres that stick out by no more than a given distance."""

from typing import Any

import numpy as np
import trimesh
from scipy.sparse import csr_array
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.distance import cdist

from foresight_isaac.core.arrays import Array

_CANDIDATES, _ROUNDS = 6000, 12


def fit_spheres(meshes: list[Any], bulge: float) -> Array:
    """Centres and radii [S, 4] that contain every triangle, within `bulge` of the convex hull."""
    whole = trimesh.util.concatenate([trimesh.Trimesh(m.vertices, m.faces) for m in meshes])
    points, faces = trimesh.remesh.subdivide_to_size(
        whole.vertices, whole.faces, bulge, max_iter=20
    )
    planes, rng = ConvexHull(whole.convex_hull.vertices).equations, np.random.default_rng(0)
    sample = points[trimesh.grouping.unique_rows(np.round(points / bulge * 2))[0]]

    def allowed(centres: Array) -> Array:
        return bulge - (centres @ planes[:, :3].T + planes[:, 3]).max(1)

    # Each round tries again, with centres scattered round the best cover so far.
    best, centres = None, rng.uniform(whole.bounds[0], whole.bounds[1], (2 * _CANDIDATES, 3))
    for _ in range(_ROUNDS):
        centres = centres[allowed(centres) > bulge].round(4)
        chosen = centres[_choose(sample, centres, allowed(centres) - 0.1 * bulge)]
        best = chosen if best is None or len(chosen) <= len(best) else best
        centres = np.vstack([best, rng.normal(rng.choice(best, _CANDIDATES // 2), 0.6 * bulge)])

    # Give each triangle to the sphere that it enlarges least. Holding its corners holds it all.
    assert best is not None
    radii = np.zeros(len(best))
    for some in np.array_split(faces, len(faces) // 20_000 + 1):
        needed = cdist(points[some.ravel()], best).reshape(len(some), 3, -1).max(1)
        owners = (needed - allowed(best)).argmin(1)
        np.maximum.at(radii, owners, needed[np.arange(len(some)), owners])
    worst = (radii - allowed(best)).max() + bulge
    print(f"{len(best)} spheres stick out by at most {1000 * worst:.1f} mm")
    return np.column_stack([best, np.ceil(radii * 1e4) / 1e4])[radii > 0]


def _choose(points: Array, centres: Array, radii: Array) -> list[int]:
    """A greedy set cover, in which points that few spheres hold count for more."""
    held = KDTree(points).query_ball_point(centres, radii)
    columns, starts = np.concatenate(held).astype(int), np.cumsum([0, *map(len, held)])
    holds = csr_array((np.ones(len(columns)), columns, starts), (len(centres), len(points)))
    worth, chosen = 1 / np.maximum(holds.sum(0), 1), []
    while (gains := holds @ worth).max() > 0:
        chosen.append(int(gains.argmax()))
        worth[held[chosen[-1]]] = 0
    holders = holds[chosen].sum(0)
    for index in chosen[::-1]:
        if (holders[held[index]] > 1).all():
            holders[held[index]] -= 1
            chosen.remove(index)
    return chosen
