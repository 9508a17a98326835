"""The headless world."""

import mujoco
import numpy as np
from pxr import Usd

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry import panda
from foresight_isaac.sim.mujoco_model import read_stage
from foresight_isaac.sim.world import State
from foresight_isaac.stage.scenes import OBJECT


class MujocoWorld:
    """A stage in MuJoCo: the Panda and any object if the stage has drives, or else the base."""

    def __init__(self, stage: Usd.Stage) -> None:
        self.model, self.data = model, _ = read_stage(stage)
        self._arm = model.nu > 0
        self._ball: tuple[Array, Array] | None = None
        if self._arm:
            joints = [model.joint(name) for name in panda.JOINTS]
            self._positions = np.array([joint.qposadr[0] for joint in joints])
            self._speeds = np.array([joint.dofadr[0] for joint in joints])
            self._drives = np.array([model.actuator(name).id for name in panda.JOINTS])
        if stage.GetPrimAtPath(OBJECT):
            free = self.data.joint(model.body(OBJECT).jntadr[0])
            self._ball = free.qpos[:3], free.qvel[:3]

    def read(self) -> State:
        """The state before the coming step, as copies."""
        data = self.data
        if not self._arm:
            return State(data.qpos.copy(), data.qvel.copy())
        joints = data.qpos[self._positions], data.qvel[self._speeds]
        if self._ball is None:
            return State(*joints)
        return State(*joints, self._ball[0].copy(), self._ball[1].copy())

    def drive(self, targets: Array) -> None:
        """Set the base's velocity [2], or the arm's drive positions [9]."""
        if self._arm:
            self.data.ctrl[self._drives] = targets
        else:
            self.data.qvel[:] = targets[:2]

    def step(self) -> None:
        """Advance by one physics step."""
        before = self.data.time
        mujoco.mj_step(self.model, self.data)
        if self.data.time <= before:  # MuJoCo silently starts again after a blow-up.
            raise RuntimeError(f"the physics became unstable at {before:.3f} s")
