"""Cover meshes with a few spheres that stick out as little as possible."""

from typing import Any

import numpy as np
import torch
import trimesh
from scipy.cluster.vq import kmeans2
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from foresight_isaac.core.arrays import Array


def fit_spheres(meshes: list[Any], count: int) -> Array:
    """Centres and radii [count, 4] that contain every triangle of the meshes."""
    whole = trimesh.util.concatenate([trimesh.Trimesh(m.vertices, m.faces) for m in meshes])
    points, faces = trimesh.remesh.subdivide_to_size(
        whole.vertices, whole.faces, whole.extents.max() / 50, max_iter=20
    )
    planes = ConvexHull(whole.convex_hull.vertices).equations
    sample = points[trimesh.grouping.unique_rows(np.round(points / whole.extents.max() * 25))[0]]
    planes = planes[trimesh.grouping.unique_rows(np.round(planes[:, :3] * 6))[0]]
    fits = [
        _cover(_optimise(sample, planes, count, seed), points, faces, planes) for seed in range(3)
    ]
    spheres = min(fits, key=lambda fit: _bulge(fit, planes).max())
    print(f"{count} spheres stick out by at most {1000 * _bulge(spheres, planes).max():.1f} mm")
    return spheres


def _bulge(spheres: Array, planes: Array) -> Array:
    """How far each sphere reaches beyond the convex hull's planes."""
    return spheres[:, 3] + (spheres[:, :3] @ planes[:, :3].T + planes[:, 3]).max(1)


def _optimise(points: Array, planes: Array, count: int, seed: int, steps: int = 500) -> Array:
    """Centres that bring every point close to a sphere inscribed in the hull."""
    start, _ = kmeans2(points, count, minit="++", seed=seed)
    size = float(np.ptp(points, axis=0).max())
    centres = torch.tensor(start, dtype=torch.float32, requires_grad=True)
    surface, hull = torch.tensor(points).float(), torch.tensor(planes).float()
    optimiser = torch.optim.Adam([centres])
    for step in range(steps):
        softness = size * 0.01 * 0.1 ** (step / steps)
        optimiser.param_groups[0]["lr"] = softness
        depth = -(centres @ hull[:, :3].T + hull[:, 3]).amax(1)
        outside = (torch.cdist(surface, centres) - depth).amin(1)
        optimiser.zero_grad()
        (outside / softness).logsumexp(0).backward()
        optimiser.step()
    return centres.detach().double().numpy().round(4)


def _cover(centres: Array, points: Array, faces: Array, planes: Array) -> Array:
    """Give each triangle to the sphere that it enlarges least. Holding its corners holds it all."""
    depth = -_bulge(np.column_stack([centres, np.zeros(len(centres))]), planes)
    needed = cdist(points, centres)[faces].max(1)
    owner = (needed - depth).argmin(1)
    radii = [needed[owner == index, index].max(initial=0) for index in range(len(centres))]
    return np.column_stack([centres, np.ceil(np.array(radii) * 1e4) / 1e4])
