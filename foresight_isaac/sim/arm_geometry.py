"""True distances round the arm, between the stage's own meshes and primitives.

MuJoCo serves here only as a distance library, with its own state, whichever world is simulating.
"""

import itertools
import math
from collections.abc import Sequence

import mujoco
import numpy as np
from pxr import Usd

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.scenario.arm_layout import ArmLayout
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from foresight_isaac.sim.judge import APART_M
from foresight_isaac.sim.mujoco_model import read_stage
from foresight_isaac.stage.scenes import HAND, OBJECT, ROBOT, ghost_paths, solid_path

PERSON = "the person's hand"
"""Its name in the contact log."""
_FAR = 10.0


class ArmGeometry:
    """Keeps a lower bound on each pair's distance, and measures only those that could be least."""

    def __init__(self, stage: Usd.Stage, layout: ArmLayout) -> None:
        self._model, self._data = model, data = read_stage(stage, ghost_paths(layout))
        self._positions = np.array([model.joint(name).qposadr[0] for name in panda.JOINTS])
        ghosts = [model.body(path).mocapid[0] for path in ghost_paths(layout)]
        self._ghosts = [(data.mocap_pos[ghost], data.mocap_quat[ghost]) for ghost in ghosts]
        names = [solid.name for solid in layout.solids]
        taken = [*names, PERSON]
        others = {
            model.geom(solid_path(index)).id: name if taken.count(name) == 1 else f"{name} {index}"
            for index, name in enumerate(names)
        }
        others |= dict.fromkeys(self._geoms(HAND) if ghosts else [], PERSON)
        parts = {
            geom: link
            for link, name in enumerate(panda.LINKS + panda.FINGERS)
            for geom in self._geoms(f"{ROBOT}/{name}")
        }
        pairs = [(part, s, name) for part in parts if parts[part] for s, name in others.items()]
        for a, b in itertools.combinations(parts, 2):
            # The meshes of links fewer than three apart overlap by design.
            if min(parts[b], panda.HAND) - parts[a] >= 3:
                pairs.append((a, b, "itself"))
        self._resting, self._only_held = set[int](), set[int]()
        if isinstance(layout, ShelfLayout):
            self._add_object(layout, pairs, parts, others)
        self._pairs, self._ends = pairs, np.array([pair[:2] for pair in pairs])
        self._bounds, self._pending = np.full((2, len(pairs)), -np.inf)
        self._nearest, self._poses = np.zeros(6), np.zeros((model.ngeom, 12))
        self._now = data.geom_xpos, data.geom_xmat, model.geom_rbound

    def place_ghosts(self, poses: Sequence[Sequence[float]]) -> None:
        """Move the prims of `ghost_paths`, each to a position, roll, pitch and yaw."""
        for (position, rotation), pose in zip(self._ghosts, poses, strict=True):
            position[:] = pose[:3]
            mujoco.mju_euler2Quat(rotation, pose[3:], "XYZ")

    def measure(
        self, joints: Array, centre: Array | None = None, *, held: bool = False
    ) -> tuple[float, dict[str, float]]:
        """The least gap, and those below `APART_M` by name, for joints [9] and the object [3]."""
        model, data, bounds, pending = self._model, self._data, self._bounds, self._pending
        data.qpos[self._positions] = joints
        if centre is not None:
            self._ball[:] = centre
        mujoco.mj_kinematics(model, data)
        _shrink(bounds, self._ends, self._poses, *self._now)
        pending[:] = bounds
        least, close = math.inf, dict[str, float]()
        while pending[pair := int(pending.argmin())] < max(least, APART_M):
            first, second, name = self._pairs[pair]
            gap = bounds[pair] = mujoco.mj_geomDistance(
                model, data, first, second, _FAR, self._nearest
            )
            pending[pair] = np.inf
            if (pair in self._resting and self._is_below()) or (
                pair in self._only_held and not held
            ):
                continue
            least = min(least, gap)
            if gap < APART_M:
                close[name] = min(gap, close.get(name, gap))
        return least, close

    def _geoms(self, body: str) -> list[int]:
        return np.flatnonzero(self._model.geom_bodyid == self._model.body(body).id).tolist()

    def _add_object(
        self,
        layout: ShelfLayout,
        pairs: list[tuple[int, int, str]],
        parts: dict[int, int],
        others: dict[int, str],
    ) -> None:
        model, ball = self._model, self._model.geom(OBJECT).id
        self._ball = self._data.joint(model.body(OBJECT).jntadr[0]).qpos[:3]
        supports = {model.geom(solid_path(index)).id for index in layout.supports}
        for other, name in others.items():
            if other in supports:
                self._resting.add(len(pairs))
            elif name == PERSON:  # Who may touch it where it lies.
                self._only_held.add(len(pairs))
            pairs.append((ball, other, name))
        pairs += [(p, ball, layout.scenario.object.name) for p in parts if parts[p] <= panda.HAND]

    def _is_below(self) -> bool:
        """Resting on a support is no contact, but hitting its side or its underside is."""
        x, y, z = (self._nearest[3:] - self._ball).tolist()
        return -z > 0.9 * math.hypot(x, y, z)


@kernel
def _shrink(
    bounds: Array, ends: Array, poses: Array, centres: Array, axes: Array, radii: Array
) -> None:
    """Lower each pair's bound by how far its geoms can have moved since `poses`, and renew them."""
    moved = np.empty(len(poses))
    for geom, pose in enumerate(poses):
        shift = turn = 0.0
        for k in range(3):
            shift += (centres[geom, k] - pose[k]) ** 2
            pose[k] = centres[geom, k]
        for k in range(9):
            turn += (axes[geom, k] - pose[3 + k]) ** 2
            pose[3 + k] = axes[geom, k]
        # Between rotations, the squared Frobenius norm is twice the squared spectral norm.
        moved[geom] = math.sqrt(shift) + radii[geom] * math.sqrt(turn / 2)
    for pair in range(len(bounds)):
        bounds[pair] -= moved[ends[pair, 0]] + moved[ends[pair, 1]]
