"""`SimulationApp`, and an Isaac Sim folder whose python.sh finds it."""

import os
import signal
import sys
from pathlib import Path

_PYTHON_SH = """#!/usr/bin/env bash
export ISAAC_PATH={folder} PYTHONPATH=$PYTHONPATH:{folder}/site:{root} KIT_VERSION={version}
{python} "$@" || {{ echo "There was an error running python"; exit 1; }}
"""


class SimulationApp:
    def __init__(self, launch_config=None, experience=""):
        assert launch_config == {"headless": True}
        assert "pxr" not in sys.modules, "USD was imported before Kit started"
        assert not sys.argv[1:], "Kit would take these arguments as its own"
        from tests.isaac.double import Kit

        os.write(1, b"Simulation App Startup Complete\n")
        signal.signal(signal.SIGINT, lambda *_: sys.exit(0))
        self._kit = Kit(os.environ["KIT_VERSION"])

    def close(self):
        """It flushes nothing, and never returns. Only a test cares for the console's errors."""
        os.write(1, f"Simulation App Shutting Down {self._kit.errors}\n".encode())
        os._exit(0)


def make_folder(folder, version, python=sys.executable):
    package = folder / "site" / "isaacsim"
    package.mkdir(parents=True)
    (folder / "apps").mkdir()
    (package / "__init__.py").write_text(Path(__file__).read_text())
    root = Path(__file__).resolve().parents[3]
    script = _PYTHON_SH.format(folder=folder, root=root, version=version, python=python)
    (folder / "python.sh").write_text(script)
    (folder / "python.sh").chmod(0o755)
    return folder
