"""A shelf episode in perspective, drawn from its stage."""

import copy
import itertools

import numpy as np
from PIL import Image, ImageDraw
from pxr import Usd, UsdGeom
from scipy.spatial import ConvexHull

from foresight_isaac.bench.raster import Camera, Canvas, Mesh
from foresight_isaac.core.arrays import Array, unit_circle
from foresight_isaac.core.messages import Command
from foresight_isaac.core.results import Trace
from foresight_isaac.geometry.panda import tool_point
from foresight_isaac.geometry.polyline import interpolate
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from foresight_isaac.stage.panda import link_poses
from foresight_isaac.stage.scenes import OBJECT, ROBOT, build_stage

_OVERSAMPLE, _BACKGROUND = 2, (232, 236, 242)
_REFERENCE, _PLAN = (236, 128, 36), (28, 104, 214)


class ShelfView:
    """Looks over the arm's right shoulder, towards the object."""

    size = (720, 540)

    def __init__(self, layout: ShelfLayout, trace: Trace) -> None:
        self._trace, stage = trace, build_stage(layout)
        self._links = {
            name: _gather(stage.GetPrimAtPath(f"{ROBOT}/{name}"))
            for name in link_poses(layout.start, 0)
        }
        self._ball = _gather(stage.GetPrimAtPath(OBJECT))
        for path in (ROBOT, OBJECT):
            stage.RemovePrim(path)
        work = (layout.target + layout.place) / 2
        bearing, focus = np.arctan2(work[1], work[0]) - 2.3, np.array([*0.65 * work[:2], 0.42])
        eye = focus + 2.0 * np.array([np.cos(bearing), np.sin(bearing), 0.2])
        pixels = self.size[0] * _OVERSAMPLE, self.size[1] * _OVERSAMPLE
        self._scenery = Canvas(Camera(eye, focus, pixels, 1.25 * pixels[0]), _BACKGROUND)
        self._scenery.paint(_gather(stage.GetDefaultPrim()))

    def draw(self, time: float, command: Command | None) -> Image.Image:
        """The scene at `time`, with the tool point's reference, tube, rollouts and plan."""
        trace, canvas = self._trace, copy.deepcopy(self._scenery)
        robot, ball = (
            interpolate(np.array([time]), trace["t"], trace[k])[0] for k in ("robot", "object")
        )
        for name, pose in link_poses(robot[:7], robot[7]).items():
            link = self._links[name]
            canvas.paint(link._replace(vertices=link.vertices @ pose[:, :3].T + pose[:, 3]))
        canvas.paint(self._ball._replace(vertices=self._ball.vertices + ball))
        hands = (
            trace["hands"][np.searchsorted(trace["t"], time + 1e-9) - 1] if "hands" in trace else []
        )
        for hand in (hand for hand in hands if np.isfinite(hand).all()):
            canvas.paint(self._forearm(hand[:3], hand[3:6]))
        image = Image.fromarray(canvas.pixels)
        if command is not None:
            self._annotate(ImageDraw.Draw(image, "RGBA"), command)
        return image.reduce(_OVERSAMPLE)

    def _forearm(self, palm: Array, elbow: Array) -> Mesh:
        """At its true size, not the size of the capsule that is kept round it."""
        ball = self._ball.vertices / np.abs(self._ball.vertices).max() * 0.045
        vertices = np.vstack([ball + palm, ball + elbow])
        faces = ConvexHull(vertices).simplices.astype(np.int64)
        return Mesh(vertices, faces, np.tile([0.85, 0.62, 0.5], (len(faces), 1)))

    def _annotate(self, pen: ImageDraw.ImageDraw, command: Command) -> None:
        def line(joints: Array, colour: tuple[int, ...], width: int) -> None:
            pen.line(self._pixels(joints).ravel().tolist(), colour, width)

        if (tubes := command.tubes) is not None:
            circle = unit_circle(20)
            for mean, covariance in zip(tubes.means[0, 0], tubes.covariances[0, 0], strict=True):
                nudged = self._pixels(mean + 1e-4 * np.eye(8, 7, k=-1))
                jacobian = (nudged[1:] - nudged[0]).T / 1e-4
                root = np.linalg.cholesky(jacobian @ covariance @ jacobian.T + 1e-6 * np.eye(2))
                pen.polygon((nudged[0] + circle @ root.T).ravel().tolist(), (*_REFERENCE, 50))
            line(np.vstack([tubes.origins, tubes.means[0, 0]]), _REFERENCE, 3)
        for rollout in () if command.rollouts is None else command.rollouts:
            line(rollout[::2].astype(np.float64), (*_PLAN, 60), 2)
        if command.plan is not None:
            line(command.plan, _PLAN, 5)

    def _pixels(self, joints: Array) -> Array:
        return self._scenery.camera.project(np.array([tool_point(q.copy()) for q in joints]))[:, :2]


def _gather(root: Usd.Prim) -> Mesh:
    """Every coloured shape under `root`, in its frame."""
    transforms, meshes = UsdGeom.XformCache(), []
    to_root = transforms.GetLocalToWorldTransform(root).GetInverse()
    for prim in Usd.PrimRange(root):
        if prim.IsA(UsdGeom.Gprim) and (colour := UsdGeom.Gprim(prim).GetDisplayColorAttr().Get()):
            vertices, faces = _triangles(prim)
            matrix = np.array(transforms.GetLocalToWorldTransform(prim) * to_root)
            colours = np.tile(np.array(colour[0]), (len(faces), 1))
            meshes.append(Mesh(vertices @ matrix[:3, :3] + matrix[3, :3], faces, colours))
    return Mesh.join(meshes)


def _triangles(prim: Usd.Prim) -> tuple[Array, Array]:
    if prim.IsA(UsdGeom.Mesh):
        mesh = UsdGeom.Mesh(prim)
        faces = np.array(mesh.GetFaceVertexIndicesAttr().Get(), np.int64).reshape(-1, 3)
        return np.array(mesh.GetPointsAttr().Get()), faces
    around = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    if prim.IsA(UsdGeom.Cube):
        unit = list(itertools.product((-1.0, 1.0), repeat=3))
    elif prim.IsA(UsdGeom.Cylinder):
        unit = [(np.cos(a), np.sin(a), z) for a in around for z in (-1, 1)]
    else:
        rings = np.linspace(-1.5, 1.5, 20)
        unit = [
            (np.cos(a) * np.cos(b), np.sin(a) * np.cos(b), np.sin(b)) for a in around for b in rings
        ]
    half = np.array(UsdGeom.Boundable(prim).GetExtentAttr().Get()[1])
    return np.array(unit) * half, ConvexHull(unit).simplices.astype(np.int64)
