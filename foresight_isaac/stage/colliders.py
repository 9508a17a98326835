"""What can be hit in someone else's stage. Nothing here writes to it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from pxr import Usd, UsdGeom, UsdPhysics
from scipy.spatial import ConvexHull

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError

_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_SIDES = 24
_AROUND = np.arange(_SIDES) * 2 * np.pi / _SIDES
# These polygons and polyhedra lie outside the unit circle and sphere.
_RING = np.column_stack([np.cos(_AROUND), np.sin(_AROUND), 0 * _AROUND]) / np.cos(np.pi / _SIDES)
_UP = np.array([0.0, 0.0, 1.0])
_BALL = np.vstack([_RING * np.sin(a) + _UP * np.cos(a) for a in _AROUND[: _SIDES // 2 + 1]])
_BALL /= np.cos(np.pi / _SIDES)
_PLANE_REACH_M = 100.0
_EVERYTHING = Usd.TraverseInstanceProxies(
    Usd.PrimIsActive & Usd.PrimIsDefined & ~Usd.PrimIsAbstract
)


@dataclass(frozen=True)
class Collider:
    """One shape.

    Attributes:
        path: Its prim.
        matrix: [4, 4] takes local row vectors to the scenario's frame, in metres.
        points: [V, 3] local vertices.
        faces: [F, 3] triangles, or None for the solid convex hull of the points.
        round: The primitive that the points enclose, if so. A cylinder lies along local z.
        radii: [3] that primitive's half extents.
    """

    path: str
    matrix: Array
    points: Array
    faces: Array | None = None
    round: Literal["cylinder", "sphere"] | None = None
    radii: Array = field(default_factory=lambda: np.zeros(3))

    @property
    def vertices(self) -> Array:
        """[V, 3] in the scenario's frame."""
        return self.points @ self.matrix[:3, :3] + self.matrix[3, :3]

    @property
    def triangles(self) -> Array:
        """[F, 3, 3] of the surface, in the scenario's frame."""
        if self.faces is not None:
            return self.vertices[self.faces]
        if len(self.points) < 4:
            return np.resize(self.vertices, (1, 3, 3))
        return self.vertices[ConvexHull(self.points, qhull_options="QJ").simplices]


@dataclass
class Survey:
    """The colliders of a stage, and the paths of what the user should know about."""

    colliders: list[Collider] = field(default_factory=list)
    bare: list[str] = field(default_factory=list)
    unloaded: list[str] = field(default_factory=list)
    movable: list[str] = field(default_factory=list)

    def notes(self, limit: int = 8) -> list[str]:
        """One line for each kind of doubt, naming at most `limit` prims."""
        kinds = {
            "No collider, so not avoided": self.bare,
            "Payload not loaded, so not avoided": self.unloaded,
            "Can move, but taken where it stands": self.movable,
        }
        return [
            f"{text} ({len(paths)}): {', '.join(paths[:limit])}{', ...' * (len(paths) > limit)}"
            for text, paths in kinds.items()
            if paths
        ]

    def walk(self, root: Usd.Prim, to_scenario: Array, skip: set[str]) -> Iterator[None]:
        """Take in everything below `root`, yielding after each prim so that a window stays live."""
        time = Usd.TimeCode(root.GetStage().GetStartTimeCode())
        transforms, pending = UsdGeom.XformCache(time), [(root, False)]
        while pending:
            prim, collides = pending.pop()
            if (path := str(prim.GetPath())) in skip:
                continue
            if not prim.IsLoaded():
                self.unloaded.append(path)
                continue
            if prim.HasAPI(UsdPhysics.CollisionAPI):
                collides = UsdPhysics.CollisionAPI(prim).GetCollisionEnabledAttr().Get(time)
            if prim.HasAPI(UsdPhysics.RigidBodyAPI):
                self.movable.append(path)
            matrix = np.array(transforms.GetLocalToWorldTransform(prim)) @ to_scenario
            if prim.IsA(UsdGeom.PointInstancer):
                yield from self._instances(UsdGeom.PointInstancer(prim), matrix, time)
                continue
            if prim.IsA(UsdGeom.Gprim) and collides:
                self.colliders += _shape(prim, matrix, time)
            elif prim.IsA(UsdGeom.Gprim):
                self.bare.append(path)
            # A prototype may lie under an `over`, and its children are then undefined too.
            rule = (
                _EVERYTHING if prim.IsDefined() else Usd.TraverseInstanceProxies(Usd.PrimIsActive)
            )
            pending += [(child, collides) for child in reversed(prim.GetFilteredChildren(rule))]
            yield

    def _instances(
        self, instancer: UsdGeom.PointInstancer, matrix: Array, time: Usd.TimeCode
    ) -> Iterator[None]:
        stage, kinds = instancer.GetPrim().GetStage(), instancer.GetProtoIndicesAttr().Get(time)
        # Hidden instances are kept: hiding something does not stop it colliding.
        poses = instancer.ComputeInstanceTransformsAtTime(
            time, time, instancer.IncludeProtoXform, instancer.IgnoreMask
        )
        if len(poses) != len(kinds or ()):
            raise InputError(f"{instancer.GetPath()}: its instances cannot be placed")
        for kind, target in enumerate(instancer.GetPrototypesRel().GetTargets()):
            prototype, parts = stage.GetPrimAtPath(target), Survey(bare=self.bare)
            pose = UsdGeom.XformCache(time).GetLocalToWorldTransform(prototype)
            yield from parts.walk(prototype, np.array(pose.GetInverse()), set())
            self.unloaded += parts.unloaded
            for index in np.flatnonzero(np.array(kinds or ()) == kind).tolist():
                name, pose = f"{instancer.GetPath()}[{index}]", np.array(poses[index]) @ matrix
                self.colliders += [
                    replace(part, path=name, matrix=part.matrix @ pose) for part in parts.colliders
                ]
                yield


def _shape(prim: Usd.Prim, matrix: Array, time: Usd.TimeCode) -> list[Collider]:
    path, kind = str(prim.GetPath()), prim.GetTypeName()

    def value(name: str) -> Array:
        return np.array(prim.GetAttribute(name).Get(time))

    if kind == "Mesh":
        return _mesh(UsdGeom.Mesh(prim), matrix, time)
    if kind == "Cube":
        return [Collider(path, matrix, _CORNERS * value("size") / 2)]
    if kind == "Sphere":
        radii = np.full(3, value("radius"))
        return [Collider(path, matrix, _BALL * radii, round="sphere", radii=radii)]
    if kind not in ("Cylinder", "Capsule", "Cone", "Plane"):
        extent = UsdGeom.Boundable.ComputeExtentFromPlugins(UsdGeom.Boundable(prim), time)
        return [Collider(path, matrix, _box(np.array(extent)))] if extent else []
    along_z = np.vstack([np.roll(matrix[:3], 2 - "XYZ".index(str(value("axis"))), 0), matrix[3]])
    if kind == "Plane":  # It has no edge in PhysX, whatever its drawn size.
        reach = _PLANE_REACH_M / np.linalg.norm(along_z[:2, :3], axis=1)
        return [Collider(path, along_z, _CORNERS * [*reach, 0])]
    end = (_BALL if kind == "Capsule" else _RING) * value("radius")
    half = _UP * value("height") / 2
    points = np.vstack([end - half, half if kind == "Cone" else end + half])
    if kind != "Cylinder":
        return [Collider(path, along_z, points)]
    radii = half + (1 - _UP) * value("radius")
    return [Collider(path, along_z, points, round="cylinder", radii=radii)]


def _mesh(mesh: UsdGeom.Mesh, matrix: Array, time: Usd.TimeCode) -> list[Collider]:
    path = str(mesh.GetPath())
    points = np.array(mesh.GetPointsAttr().Get(time) or (), np.float64).reshape(-1, 3)
    counts = np.array(mesh.GetFaceVertexCountsAttr().Get(time) or (), np.int64)
    indices = np.array(mesh.GetFaceVertexIndicesAttr().Get(time) or (), np.int64)
    in_range = ((indices >= 0) & (indices < len(points))).all()
    if counts.sum() != len(indices) or not in_range or not np.isfinite(points).all():
        raise InputError(f"{path}: its mesh is damaged; repair it, or list it in site.ignore")
    fans = np.maximum(counts - 2, 0)
    if not fans.any():
        return []
    match UsdPhysics.MeshCollisionAPI(mesh).GetApproximationAttr().Get():
        case "convexHull":
            return [Collider(path, matrix, points)]
        case "boundingCube":
            return [Collider(path, matrix, _box(points))]
        case "boundingSphere":
            ball = _BALL * np.linalg.norm(np.ptp(points, axis=0)) / 2
            return [Collider(path, matrix, ball + _box(points).mean(0))]
    first = np.repeat(np.cumsum(counts) - counts, fans)
    second = first + 1 + np.arange(fans.sum()) - np.repeat(np.cumsum(fans) - fans, fans)
    return [Collider(path, matrix, points, indices[np.column_stack([first, second, second + 1])])]


def _box(points: Array) -> Array:
    return np.where(_CORNERS < 0, points.min(0), points.max(0))
