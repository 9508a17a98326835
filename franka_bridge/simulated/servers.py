"""franky-sim's servers, kept to loopback, with the reactions of a real robot that they lack."""

import select
import socket
from typing import Any

from franky_sim import FrankaRobotServer
from franky_sim.franka_gripper_protocol import GripperCommandStatus
from franky_sim.franka_gripper_server import FrankaGripperServer
from franky_sim.franka_robot_protocol import (
    AutomaticErrorRecoveryCommand,
    MoveStatus,
    RobotCommand,
    RobotMode,
)
from franky_sim.franka_server import BaseCommand, NonBlockingReceiver

from franka_bridge.simulated.plant import Plant

_LOST_PACKETS = 20
_REPLY_TIMEOUT_S = 0.2
_ERRORS = {"cartesian_reflex": 7, "communication_constraints_violation": 25}
"""Their places in libfranka's list."""


def _listen_on_loopback(server: Any, client_port: int) -> socket.socket:
    """Stands in for franky-sim's own set-up, which binds every interface and has no setting."""
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.bind((server.hostname, 0))
    udp.setblocking(False)
    server._FrankaServer__client_udp_port = client_port
    server._FrankaServer__udp_socket = udp
    server._FrankaServer__udp_receiver = NonBlockingReceiver(udp)
    return udp


class ArmServer(FrankaRobotServer):
    """Has reflexes, and stops when commands do.

    Attributes:
        streaming: Whether the client is answering each state with a command.
        silent: Whether the cable is pulled.
    """

    def __init__(self, plant: Plant, host: str) -> None:
        super().__init__(plant, [host])
        self._FrankaServer__command_class_map[RobotCommand.kAutomaticErrorRecovery] = _Recovery
        self.streaming = self.silent = False
        self.error, self._unanswered = "", 0

    def send_state(self) -> None:
        """It also waits for the answer, since this computer may not be real-time."""
        if self.udp_connected and not self.silent:
            super().send_state()
            if self.streaming:
                select.select([self._udp, self._tcp_socket], [], [], _REPLY_TIMEOUT_S)

    def receive(self) -> None:
        """Take this step's commands."""
        self._unanswered += 1
        self.process_commands()
        self.streaming &= self.current_motion_id > 0
        if self.streaming and self._unanswered >= _LOST_PACKETS:
            self.reflex("communication_constraints_violation")

    def unplug(self, silent: bool = True) -> None:
        """Send no more states, or send them again."""
        self.silent = silent

    def reflex(self, error: str) -> None:
        """Abort the motion, and stay in error until the client recovers."""
        self.error, motion = error, self.current_motion_id
        self.stop_motion(send_preemption_signal=False)
        self.reset_current_motion_id()
        if motion:
            status = MoveStatus.kReflexAborted
            BaseCommand.send_response(self._tcp_socket, RobotCommand.kMove, motion, status)

    def _get_state_bytes(self) -> bytes:
        state = self.robot_state
        if self.error:
            flags = [index == _ERRORS[self.error] for index in range(len(state.errors))]
            state = state.replace(robot_mode=RobotMode.kReflex, errors=flags, reflex_reason=flags)
        return state.pack_state()

    def _handle_udp_command(self, command_data: bytes) -> None:
        self.streaming, self._unanswered = True, 0
        super()._handle_udp_command(command_data)

    def _setup_udp_connection(self, network_udp_port: int) -> None:
        self._udp = _listen_on_loopback(self, network_udp_port)

    def _bind_children(self, hostname: str) -> None:
        """The gripper has its own server, below."""


class _Recovery(AutomaticErrorRecoveryCommand):
    def handle(self, server: ArmServer) -> None:
        server.error = ""
        super().handle(server)


class HandServer(FrankaGripperServer):
    """Grasps until the fingers meet something, and answers a command that is stopped."""

    def start_grasp(self, width: float, speed: float, force: float, *rest: Any) -> None:
        """`width` only decides whether the grasp counts as a success."""
        super().start_grasp(width, speed, force, *rest)
        self._robot.set_hand_goal(0.0, speed, force)

    def stop(self, command_id: int, tcp_socket: socket.socket) -> None:
        """Halt the fingers."""
        if self._pending_command_id is not None:
            pending = self._pending_command_type, self._pending_command_id
            BaseCommand.send_response(
                tcp_socket, *pending, GripperCommandStatus.kAborted, b"", "H", "H"
            )
        super().stop(command_id, tcp_socket)

    def _setup_udp_connection(self, network_udp_port: int) -> None:
        _listen_on_loopback(self, network_udp_port)
