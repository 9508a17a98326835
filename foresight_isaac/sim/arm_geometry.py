"""True distances round the arm, between the stage's own meshes and primitives.

MuJoCo serves here only as a distance library, with its own state, whichever world is simulating.
"""

import itertools

import mujoco
import numpy as np
from pxr import Usd

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.geometry import panda
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from foresight_isaac.sim.judge import APART_M
from foresight_isaac.sim.mujoco_model import read_stage
from foresight_isaac.stage.scenes import OBJECT, ROBOT, solid_path

_FAR = 10.0


class ArmGeometry:
    """Keeps a lower bound on each pair's distance, and measures only those that could be least."""

    def __init__(self, stage: Usd.Stage, layout: ShelfLayout) -> None:
        self._model, self._data = model, _ = read_stage(stage)
        self._positions = [model.joint(name).qposadr[0] for name in panda.JOINTS]
        self._ball = self._data.joint(model.body(OBJECT).jntadr[0]).qpos
        ball, names = model.geom(OBJECT).id, [solid.name for solid in layout.solids]
        solids = {
            model.geom(solid_path(index)).id: name if names.count(name) == 1 else f"{name} {index}"
            for index, name in enumerate(names)
        }
        parts = {
            geom: link
            for link, name in enumerate(panda.LINKS + panda.FINGERS)
            for geom in np.flatnonzero(model.geom_bodyid == model.body(f"{ROBOT}/{name}").id)
        }
        pairs = [(part, s, name) for part in parts if parts[part] for s, name in solids.items()]
        pairs += [(ball, solid, name) for solid, name in solids.items()]
        pairs += [(p, ball, layout.scenario.object.name) for p in parts if parts[p] <= panda.HAND]
        for a, b in itertools.combinations(parts, 2):
            # The meshes of links fewer than three apart overlap by design.
            if min(parts[b], panda.HAND) - parts[a] >= 3:
                pairs.append((a, b, "itself"))
        first, second, self._names = zip(*pairs, strict=True)
        self._first, self._second = np.array(first), np.array(second)
        supports = {model.geom(solid_path(index)).id for index in layout.supports}
        self._resting = {i for i, (a, b, _) in enumerate(pairs) if a == ball and b in supports}
        self._nearest = np.zeros(6)
        self._bounds = np.full(len(pairs), -np.inf)
        self._last = self._data.geom_xpos.copy(), self._data.geom_xmat.copy()

    def measure(self, joints: Array, centre: Array) -> tuple[float, dict[str, float]]:
        """The least gap, and those below `APART_M` by name, for joints [9] and the object [3]."""
        model, data, bounds = self._model, self._data, self._bounds
        data.qpos[self._positions], self._ball[:3] = joints, centre
        mujoco.mj_kinematics(model, data)
        moved = lengths(data.geom_xpos - self._last[0])
        moved += model.geom_rbound * lengths(data.geom_xmat - self._last[1])
        self._last = data.geom_xpos.copy(), data.geom_xmat.copy()
        bounds -= moved[self._first] + moved[self._second]

        pending, least, close = bounds.copy(), np.inf, dict[str, float]()
        while pending[pair := int(pending.argmin())] < max(least, APART_M):
            geoms = self._first[pair], self._second[pair]
            gap = bounds[pair] = mujoco.mj_geomDistance(model, data, *geoms, _FAR, self._nearest)
            pending[pair] = np.inf
            if pair in self._resting and _is_below(self._nearest[3:] - centre):
                continue
            least = min(least, gap)
            if gap < APART_M:
                close[self._names[pair]] = min(gap, close.get(self._names[pair], gap))
        return least, close


def _is_below(offset: Array) -> bool:
    """Resting on a support is no contact, but hitting its side or its underside is."""
    return bool(-offset[2] > 0.9 * np.linalg.norm(offset))
