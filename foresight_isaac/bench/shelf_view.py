"""An arm's episode in perspective, drawn from its stage."""

import copy
import itertools
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw
from pxr import Usd, UsdGeom
from scipy.spatial import ConvexHull

from foresight_isaac.bench.raster import Camera, Canvas, Mesh
from foresight_isaac.core.arrays import Array, unit_circle
from foresight_isaac.core.messages import Command
from foresight_isaac.core.results import Trace
from foresight_isaac.core.rotations import rotation_matrix
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.panda import LINKS, tool_point
from foresight_isaac.scenario.hand_shape import hand_pose
from foresight_isaac.scenario.reach import ReachLayout
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from foresight_isaac.stage.panda import link_poses
from foresight_isaac.stage.scenes import HAND, OBJECT, ROBOT, add_hand, build_stage, ghost_paths

_OVERSAMPLE, _BACKGROUND = 2, (232, 236, 242)
_REFERENCE, _PLAN, _FORECAST = (236, 128, 36), (28, 104, 214), (170, 64, 216)
_LEAST_WEIGHT, _HAND_RINGS_EVERY = 0.05, 6


class ShelfView:
    """Looks over the arm's right shoulder, towards its work."""

    size = (720, 540)

    def __init__(self, layout: ShelfLayout | ReachLayout, trace: Trace) -> None:
        self._trace, stage = trace, build_stage(layout)
        self._links = {
            name: _gather(stage.GetPrimAtPath(f"{ROBOT}/{name}"))
            for name in link_poses(layout.start, 0)
        }
        boxes = ghost_paths(layout)[1:] if "boxes" in trace else []
        loose = [OBJECT, *boxes] if "object" in trace else []
        self._loose = [_gather(stage.GetPrimAtPath(path)) for path in loose]
        self._hand = _gather(add_hand(stage))
        for path in (ROBOT, HAND, *loose):
            stage.RemovePrim(path)
        bearing, focus = (
            layout.viewing_bearing,
            np.append(0.65 * layout.landmarks.mean(0)[:2], 0.42),
        )
        eye = focus + 2.0 * np.array([np.cos(bearing), np.sin(bearing), 0.2])
        pixels = self.size[0] * _OVERSAMPLE, self.size[1] * _OVERSAMPLE
        self._scenery = Canvas(Camera(eye, focus, pixels, 1.25 * pixels[0]), _BACKGROUND)
        self._scenery.paint(Mesh.join([_gather(stage.GetDefaultPrim()), self._links.pop(LINKS[0])]))

    def draw(self, time: float, command: Command | None) -> Image.Image:
        """The scene at `time`, with the tool point's reference, tube, rollouts and plan."""
        trace, canvas = self._trace, copy.deepcopy(self._scenery)
        tick = np.searchsorted(trace["t"], time + 1e-9) - 1
        now = {name: trace[name][tick] for name in ("object", "boxes", "hands") if name in trace}
        robot = trace["robot"][tick]
        frames = link_poses(robot[:7], robot[7])
        for name, link in self._links.items():
            canvas.paint(_moved(link, frames[name][:, 3], frames[name][:, :3]))
        poses = [[*now["object"], 0, 0, 0], *now.get("boxes", [])] if self._loose else []
        hands = [hand_pose(h[:3], h[3:6]) for h in now.get("hands", []) if np.isfinite(h).all()]
        meshes = [*self._loose, *[self._hand] * len(hands)]
        for mesh, placed in zip(meshes, [*poses, *hands], strict=True):
            canvas.paint(_moved(mesh, np.array(placed[:3]), rotation_matrix(placed[3:])))
        image = Image.fromarray(canvas.pixels)
        if command is not None:
            self._annotate(ImageDraw.Draw(image, "RGBA"), command)
        return image.reduce(_OVERSAMPLE)

    def _annotate(self, pen: ImageDraw.ImageDraw, command: Command) -> None:
        if command.tubes is not None:
            _draw_tubes(pen, command.tubes, self._tool_pixels, _REFERENCE, every=1)
        if command.hand_tubes is not None:
            _draw_tubes(pen, command.hand_tubes, self._pixels, _FORECAST, every=_HAND_RINGS_EVERY)
        for rollout in () if command.rollouts is None else command.rollouts:
            pen.line(self._tool_pixels(rollout[::2]).ravel().tolist(), (*_PLAN, 60), 2)
        if command.plan is not None:
            pen.line(self._tool_pixels(command.plan).ravel().tolist(), _PLAN, 5)

    def _pixels(self, points: Array) -> Array:
        return self._scenery.camera.project(points)[:, :2]

    def _tool_pixels(self, joints: Array) -> Array:
        return self._pixels(tool_point(joints))


def _draw_tubes(
    pen: ImageDraw.ImageDraw,
    tubes: Tubes,
    to_pixels: Callable[[Array], Array],
    colour: tuple[int, int, int],
    every: int,
) -> None:
    """Each likely mode's mean, and at some steps its ellipse of one standard deviation."""
    circle, dim = unit_circle(20), tubes.origins.shape[1]
    for body, mode in np.argwhere(tubes.weights > _LEAST_WEIGHT):
        means, strength = tubes.means[body, mode], np.sqrt(tubes.weights[body, mode])
        rings = zip(means[::-every], tubes.covariances[body, mode, ::-every], strict=True)
        for mean, covariance in rings:
            nudged = to_pixels(mean + 1e-4 * np.eye(dim + 1, dim, k=-1))
            jacobian = (nudged[1:] - nudged[0]).T / 1e-4
            root = np.linalg.cholesky(jacobian @ covariance @ jacobian.T + 1e-6 * np.eye(2))
            outline = (nudged[0] + circle @ root.T).ravel().tolist()
            if every == 1:
                pen.polygon(outline, (*colour, round(50 * strength)))
            else:  # Filled, a hand's would hide the scene.
                pen.line(outline + outline[:2], (*colour, round(160 * strength)), 2)
        line = to_pixels(np.vstack([tubes.origins[body], means])).ravel().tolist()
        pen.line(line, (*colour, round(255 * strength)), 3)


def _moved(mesh: Mesh, position: Array, rotation: Array) -> Mesh:
    return mesh._replace(vertices=mesh.vertices @ rotation.T + position)


def _gather(root: Usd.Prim) -> Mesh:
    """Every coloured shape under `root`, in its frame but at full size."""
    transforms, meshes = UsdGeom.XformCache(), []
    to_root = transforms.GetLocalToWorldTransform(root).RemoveScaleShear().GetInverse()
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
