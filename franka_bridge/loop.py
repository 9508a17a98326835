"""The 50 Hz loop: sense, check, plan, limit, send, log."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from foresight_isaac.control.arm.cell import GRIP_POINT
from foresight_isaac.control.arm.hand_memory import HandMemory
from foresight_isaac.control.arm.limiter import Limiter
from foresight_isaac.control.guard import PlannerError, valid_velocity
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import ArmObservation, Command, Controller, Hand
from foresight_isaac.geometry import panda
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from franka_bridge.arm import Arm
from franka_bridge.clock import TICK_S, Clock
from franka_bridge.faults import Fault
from franka_bridge.gripper import Gripper
from franka_bridge.sight import Vision
from franka_bridge.signals import Signals
from franka_bridge.supervisor.limits import check_settings
from franka_bridge.supervisor.monitor import Monitor, check_finite, check_sight, is_resting

Row = dict[str, Any]
"""One tick of the log; docs/franka.md lists its keys."""

_STILL = np.zeros(7)
_IN_HAND = np.array([*GRIP_POINT, 1])


@dataclass(frozen=True)
class Rig:
    """The devices. There is no `vision` only if nobody will reach in."""

    arm: Arm
    gripper: Gripper
    clock: Clock
    vision: Vision | None = None


class Loop:
    """Call `tick` without pause. It only watches until `start`, and again after any ending.

    Attributes:
        began: The clock at time zero of the log.
        driving: Whether commands are being sent.
        fault: The first since the last `clear`. While there is one, `start` is refused.
        state: The arm's last good reading.
        command: The controller's last.
        waiting: Why the supervisor is holding the arm still; empty if it is not.
    """

    def __init__(
        self,
        rig: Rig,
        layout: ShelfLayout,
        workspace: Array,
        controller: Controller[ArmObservation],
        signals: Signals,
        log: Callable[[Row], None],
    ) -> None:
        check_settings(layout.scenario.robot)
        self.rig, self.layout, self.controller = rig, layout, controller
        self.limiter, self.memory = Limiter(layout.scenario.robot, workspace), HandMemory(workspace)
        self._monitor = Monitor(self.limiter, layout.scenario.object.mass)
        self._signals, self._log = signals, log
        self.driving, self.waiting = False, ""
        self.fault: Fault | None = None
        self.state, self.command = rig.arm.read(), Command(velocity=_STILL)
        check_finite(self.state)
        self._hands: tuple[Hand, ...] = ()
        self._object, self._held_back = layout.target, True
        self._sent: Array | None = None
        self._checked_at = self._stall = 0.0
        self.limiter.permit(self.state.joints, _STILL, np.full(7, 0.1), np.inf)  # Compiles it.
        self.began = self._due = rig.clock.now()

    @property
    def time(self) -> float:
        """Seconds since the loop was made."""
        return self.rig.clock.now() - self.began

    def plan(self) -> Command:
        """Have the controller plan from where the arm rests, and send nothing."""
        gripper = self.rig.gripper
        # Empty fingers will open before the arm moves.
        width = gripper.width if gripper.holding else panda.OPEN_WIDTH
        seen = self.layout.observe(self.time, self.state.joints, _STILL, width)
        return self.controller.step(replace(seen, held_back=True))

    def start(self) -> None:
        """Drive from the next tick on."""
        if self.fault is not None:
            raise self.fault
        self.driving, self._held_back, self._sent, self._stall = True, True, None, 0.0
        self._due = max(self._due, self.rig.clock.now())

    def halt(self) -> None:
        """Brake, and go back to watching. A held object stays held."""
        self.driving, self.waiting = False, ""
        self.rig.arm.brake()
        self.rig.gripper.want(None)

    def clear(self) -> None:
        """Unlatch the fault, or raise one whose cause remains. This moves nothing."""
        self.rig.arm.recover()
        self.rig.gripper.recover()
        self._check(self._sense())
        self.fault = None

    def tick(self) -> Fault | None:
        """Wait for the next period and do its work. Returns what was wrong, latched or not."""
        clock, found = self.rig.clock, None
        clock.sleep_until(self._due)
        began, row = perf_counter(), {"t": self.time, "driving": self.driving}
        try:
            self._signals.check()
            self._check(self._sense())
            if self.driving:
                self._drive(row)
        except Fault as fault:
            found = fault
            self._trip(fault, row)
        try:
            self._record(row, began)
        except Fault as fault:
            self._trip(fault, row)
        # A stall after the check for lateness, in sending or logging, counts against the next tick.
        stall = clock.now() - self._checked_at
        self._stall = stall if stall > TICK_S else 0.0
        self._due = max(self._due + TICK_S, clock.now())
        return found

    def _trip(self, fault: Fault, row: Row) -> None:
        if self.driving:
            self.halt()
            self.fault = fault
            row |= {"fault": fault.kind, "note": str(fault)}

    def _sense(self) -> float:
        """Returns the moment at which the images' age was taken."""
        rig, state = self.rig, self.rig.arm.read()
        check_finite(state)
        self.state = state
        if rig.gripper.holding:
            self._object = panda.link_frames(state.joints)[panda.HAND] @ _IN_HAND
        if rig.vision is None:
            return rig.clock.now()
        rig.vision.tell(state.joints, rig.gripper.width, self._object)
        sight, now = rig.vision.latest(), rig.clock.now()
        if sight is not None:
            self.memory.update(sight)
            self._hands = self.memory.hands(now)
        check_sight(now, sight, rig.vision.alive())
        return now

    def _check(self, now: float) -> None:
        self._monitor.check_state(now, self.state)
        self.rig.gripper.check()

    def _drive(self, row: Row) -> None:
        state, arm, gripper = self.state, self.rig.arm, self.rig.gripper
        began = perf_counter()
        self.command = command = self._ask_controller()
        row |= {
            "plan_ms": 1000 * (perf_counter() - began),
            "requested": command.velocity,
            "guarded": command.guarded,
            "feasible": command.feasible,
            "note": command.note,
        }
        if command.status == "failed":
            raise Fault("controller", command.note)
        if command.status != "running":
            self.halt()
            return

        doubt = self.memory.doubt
        room = 0.0 if doubt else self.limiter.hand_room(state.joints, self._hands)
        gripped = gripper.is_at(command.grip)
        last = state.commanded if self._sent is None else self._sent
        permit = self.limiter.permit(state.joints, last, command.velocity * gripped, room)
        reason = doubt or ("a hand was lost" if self.memory.lost else "a hand is near")
        self.waiting = reason if room <= 0 else ""
        row["late"] = True  # It stays so if lateness is the fault.
        self._checked_at = self.rig.clock.now()
        row["late"] = late = self._monitor.is_late(
            self._checked_at - self._due + self._stall, state
        )
        # After a late tick the arm is braking by itself, so the next ramp starts from its speed.
        self._sent = None if late else permit.velocity
        row["command"] = _STILL if late else permit.velocity
        arm.send(row["command"])

        may_move_fingers = is_resting(state) and (room > 0 or not command.grip)
        gripper.want(command.grip if may_move_fingers else None)
        self._held_back = late or permit.for_hand or not gripped
        row["held_back"] = self._held_back
        row["note"] = self.waiting or command.note
        if command.plan is not None:
            row["plan"] = command.plan[::5].astype(np.float64).round(3)

    def _ask_controller(self) -> Command:
        state = self.state
        seen = self.layout.observe(self.time, state.joints, state.speeds, self.rig.gripper.width)
        try:
            command = self.controller.step(
                replace(seen, hands=self._hands, held_back=self._held_back)
            )
            return replace(command, velocity=valid_velocity(command, 7), grip=bool(command.grip))
        except PlannerError as error:
            raise Fault("nan", error) from None
        except Exception as error:
            raise Fault("controller", f"the controller raised {error!r}") from None

    def _record(self, row: Row, began: float) -> None:
        state = self.state
        row |= {
            "robot": np.append(state.joints, self.rig.gripper.width),
            "speeds": state.speeds,
            "force": state.force,
            "success_rate": state.success_rate,
            "object": self._object,
            "hands": [[*hand.palm, *hand.elbow, hand.radius] for hand in self._hands],
            "tick_ms": 1000 * (perf_counter() - began),
        }
        self._log(row)
