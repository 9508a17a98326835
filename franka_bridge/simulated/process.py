"""The simulator in a process of its own, and the clock that it keeps."""

import math
import multiprocessing
import os
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, Self

from foresight_isaac.scenario.shelf_layout import ShelfLayout
from franka_bridge.faults import Fault

_STREAMING_PAUSE_S, _IDLE_PAUSE_S = 0.2, 0.004
"""Wall time per step while waiting for the loop. franky needs states to connect and to read."""


class Simulator:
    """Serves one arm at `host` while it is entered. It is also a `Clock`.

    In lockstep, simulated time runs only while the control loop sleeps, so a busy computer makes
    a run slower but no different. Otherwise it follows the wall clock as best it can.
    """

    def __init__(self, layout: ShelfLayout, *, lockstep: bool) -> None:
        context = multiprocessing.get_context("spawn")
        self._time = context.RawValue("d", 0.0)
        self._pipe, theirs = context.Pipe()
        arguments = layout, theirs, self._time, lockstep
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        self._host = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pipe.close()
        self._process.terminate()
        self._process.join()

    @property
    def host(self) -> str:
        """Its loopback address. The first use waits until it is listening."""
        self._host = self._host or self.call("arm.hostname")
        return self._host

    def now(self) -> float:
        """Simulated seconds."""
        return self._time.value

    def sleep_until(self, moment: float) -> None:
        """Simulate up to `moment`."""
        self._ask(moment)

    def call(self, name: str, *arguments: Any) -> Any:
        """Call or read `plant.NAME` or `arm.NAME`, between two steps."""
        return self._ask((name, arguments))

    def _ask(self, request: object) -> Any:
        try:
            self._pipe.send(request)
            return self._pipe.recv()
        except (EOFError, OSError):
            raise Fault("robot", "the simulator has stopped") from None


def _serve(layout: ShelfLayout, pipe: Connection, clock: Any, lockstep: bool) -> None:
    os.setsid()  # A robot does not stop existing on Ctrl-C.
    from franka_bridge.simulated.plant import STEP_S, Plant
    from franka_bridge.simulated.servers import ArmServer, HandServer

    # The ports are fixed, so each simulator takes a loopback address that no other can have.
    host = "127.{}.{}.{}".format(*(os.getpid() + (1 << 16)).to_bytes(3))
    plant = Plant(layout)
    arm, hand = ArmServer(plant, host), HandServer(plant, host)
    arm.init()
    hand.init()
    parts, wake_at, due = SimpleNamespace(plant=plant, arm=arm), math.inf, 0.0
    with suppress(EOFError, ConnectionError):
        while True:
            arm.receive()
            hand.process_commands()
            plant.step()
            clock.value = plant.time
            arm.send_state()
            hand.send_state()
            if not lockstep:
                due = max(due + STEP_S, time.monotonic() - 5 * STEP_S)
                time.sleep(max(due - time.monotonic(), 0))
            while wake_at == math.inf or plant.time >= wake_at - STEP_S / 2:
                if wake_at < math.inf:
                    pipe.send(None)
                    wake_at = math.inf
                pause = _STREAMING_PAUSE_S if arm.streaming else _IDLE_PAUSE_S
                if not pipe.poll(pause if lockstep else 0):
                    break
                if isinstance(request := pipe.recv(), tuple):
                    found = attrgetter(request[0])(parts)
                    pipe.send(found(*request[1]) if callable(found) else found)
                else:
                    wake_at = request
