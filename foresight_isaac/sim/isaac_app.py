"""Running a command inside a headless Isaac Sim, with its output and exit status intact."""

import importlib.util
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from foresight_isaac.core.errors import InputError
from foresight_isaac.sim.kit_python import import_mujoco, import_numba, missing_packages


def run_inside_isaac(command: Callable[[], int]) -> NoReturn:
    """Start Kit, call `command`, which must not raise, and end the process with its status.

    Nothing may import `pxr` or `omni` before this.
    """
    if importlib.util.find_spec("isaacsim") is None:
        raise InputError("this Python has no Isaac Sim; use scripts/foresight-isaac instead")
    from isaacsim import SimulationApp

    # Kit takes unknown arguments as its own, and logs to standard output from C++.
    del sys.argv[1:]
    sys.stdout.flush()
    report = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    app = SimulationApp({"headless": True})
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Kit's handler exits with 0.
    kit_output, sys.stdout = sys.stdout, report
    status = command()
    sys.stdout = kit_output
    report.flush()
    sys.stderr.flush()
    if status == 0:  # `close` ends the process itself, always with 0.
        app.close()
    os._exit(status)


def check_packages() -> None:
    """Once Kit has put its own packages on the path, see that the rest can be imported."""
    if missing := missing_packages():
        raise InputError(
            f"Isaac Sim's Python lacks {', '.join(missing)}; run scripts/install_isaac.py with it"
        )
    import_numba()
    import_mujoco()
