"""The simulated arm behind franky-sim's servers. It applies none of the bridge's limits."""

from dataclasses import asdict
from typing import Any

import mujoco
import numpy as np
from franky_sim import BaseRobot
from franky_sim.base_simulator import InnerRobotState
from franky_sim.franka_robot_state import FrankaRobotState

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.spheres import panda_body, top_speeds
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from foresight_isaac.sim.mujoco_world import MujocoWorld
from foresight_isaac.sim.shelf_task import ShelfTask
from foresight_isaac.stage.panda import DAMPING, STIFFNESS
from foresight_isaac.stage.scenes import ROBOT, build_stage, physics_dt
from franka_bridge.supervisor.monitor import RESTING_RAD_S

STEP_S = 0.001
_EMERGENCY_ACCEL = 10.0
_SQUEEZE_M = 0.01
"""How far a finger's target may lead it, which is its full force."""


class Plant(BaseRobot):
    """The same stage and judge as `foresight run`, driven at 1 kHz as a Franka is.

    Attributes:
        time: Simulated seconds.
    """

    def __init__(self, layout: ShelfLayout) -> None:
        super().__init__()
        stage = build_stage(layout)
        self._world, self._task = MujocoWorld(stage), ShelfTask(layout, stage, physics_dt(stage))
        self._judge_every = round(physics_dt(stage) / STEP_S)
        self._model, self._data = model, _ = self._world.model, self._world.data
        model.opt.timestep = STEP_S
        self._dofs = [model.joint(name).dofadr[0] for name in panda.JOINTS[:7]]
        self._hand = model.body(f"{ROBOT}/panda_hand").id
        self._body = panda_body(layout.scenario.robot.mounts)
        self._now, self._target = self._world.read(), layout.start.copy()
        self._speeds, self._accels = np.zeros(7), np.zeros(7)
        self._torques, self._wrench = np.zeros(7), np.zeros(6)
        self._finger = self._finger_goal = panda.OPEN_WIDTH / 2
        self._finger_speed, self._steps, self.time = 0.0, 0, 0.0
        self._moved_at = self._top_speed = 0.0

    def joint_velocity_control(self, target_dq: Array, has_new_command: bool = True) -> None:
        """Follow the client's speeds [7] for one step."""
        self._accels, self._speeds = (target_dq - self._speeds) / STEP_S, target_dq

    def joint_position_control(self, target_q: Array, has_new_command: bool = True) -> None:
        """What the server asks for between motions: stop, and stay."""
        share = _EMERGENCY_ACCEL * STEP_S / max(np.abs(self._speeds).max(), 1e-12)
        self.joint_velocity_control(self._speeds * max(1 - share, 0))

    def set_hand_goal(self, width: float, max_velocity: float, max_force: float) -> None:
        """Move the fingers towards a width, at a speed."""
        self._finger_goal, self._finger_speed = width / 2, max_velocity / 2

    def step(self) -> None:
        """One millisecond."""
        self._target += self._speeds * STEP_S
        stride = self._finger_speed * STEP_S
        finger = self._finger + min(max(self._finger_goal - self._finger, -stride), stride)
        self._finger = max(finger, self.hand_width / 2 - _SQUEEZE_M)
        arm = self._target + self._speeds * (DAMPING / STIFFNESS)
        self._world.drive(np.concatenate([arm, [self._finger, self._finger]]))
        self._world.step()
        self._now, self._steps = self._world.read(), self._steps + 1
        self.time = self._steps * STEP_S
        if self._steps % self._judge_every == 0:
            self._measure()

    @property
    def state(self) -> FrankaRobotState:
        """The fields that the bridge and franky read."""
        joints = self._now.position[:7].tolist()
        elbow = joints[2], -1.0
        return FrankaRobotState(
            q=joints,
            dq=self._now.velocity[:7].tolist(),
            q_d=self._target.tolist(),
            dq_d=self._speeds.tolist(),
            ddq_d=self._accels.tolist(),
            tau_ext_hat_filtered=self._torques.tolist(),
            O_F_ext_hat_K=self._wrench.tolist(),
            control_command_success_rate=1.0,
            elbow=elbow,
            elbow_d=elbow,
            elbow_c=elbow,
        )

    def verdict(self, began: float) -> dict[str, Any]:
        """The figures of a result that only a simulation can measure, with times from `began`."""
        task, judge = self._task, self._task.judge
        return task.details() | {
            "reached": task.reached,
            "contacts": len(judge.contacts),
            "hard_collisions": judge.hard_collisions,
            "min_clearance_m": judge.min_clearance,
            "contact_log": [asdict(c) | {"time_s": c.time_s - began} for c in judge.contacts],
            "top_link_speed": self._top_speed,
        }

    def truth(self) -> dict[str, Any]:
        """Where the arm and the object are, and when the arm last moved."""
        now = self._now
        return {"joints": now.position[:7], "object": now.object_position, "moved": self._moved_at}

    def push(self, force: Array) -> None:
        """Press on the hand from now on, with newtons [3] in the base frame."""
        self._data.xfrc_applied[self._hand, :3] = force

    def _measure(self) -> None:
        model, data, now = self._model, self._data, self._now
        self._task.update(self.time, now)
        joints, speeds = now.position[None, :7], now.velocity[None, :7]
        self._top_speed = max(self._top_speed, float(top_speeds(joints, speeds, self._body)[0]))
        if np.abs(speeds).max() > RESTING_RAD_S:
            self._moved_at = self.time
        jacobian = np.zeros((6, model.nv))
        mujoco.mj_jacBodyCom(model, data, jacobian[:3], jacobian[3:], self._hand)
        outside = data.qfrc_constraint + data.xfrc_applied[self._hand] @ jacobian
        self._torques, arm = -outside[self._dofs], jacobian[:, self._dofs]
        self._wrench = np.linalg.solve(arm @ arm.T + 1e-6 * np.eye(6), arm @ self._torques)

    def _get_state(self) -> InnerRobotState:
        return InnerRobotState(self._now.position[:7], self._now.velocity[:7], self._torques)

    def _get_hand_width(self) -> float:
        return float(self._now.position[7] + self._now.position[8])

    def _torque_control(self, torques: Array) -> None:
        raise RuntimeError("this arm follows joint speeds only")
