"""What Foresight needs from Isaac Sim's Python. This file imports only the standard library."""

import importlib
import importlib.util
import os
import sys

PACKAGES = {
    "daqp": "daqp>=0.7",
    "mujoco": "mujoco==3.8.0",  # The judge's distances. Isaac Sim 6.0 has this one for Newton.
    "numba": "numba>=0.59",
    "safetensors": "safetensors>=0.4",
    "shapely": "shapely>=2.0",
    "threadpoolctl": "threadpoolctl>=3",
    "tomli_w": "tomli-w>=1.0",
}
"""What the window imports beyond Kit's numpy, scipy and pxr, and how to ask pip for it."""
COMMAND_PACKAGES = {
    "filelock": "filelock>=3.12",
    "imageio_ffmpeg": "imageio-ffmpeg>=0.5",
    "PIL": "pillow",
    "rich": "rich>=13",
}
"""What only the commands need besides."""


def missing_packages() -> list[str]:
    """Those of `PACKAGES` that cannot be imported."""
    return [name for name in PACKAGES if importlib.util.find_spec(name) is None]


def import_numba() -> None:
    """Import Numba with `coverage` hidden: it fails beside the old one that Kit ships."""
    if "numba" in sys.modules:
        return
    coverage = sys.modules.pop("coverage", None)
    sys.modules["coverage"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("numba")
    finally:
        del sys.modules["coverage"]
        if coverage is not None:
            sys.modules["coverage"] = coverage


def import_mujoco() -> None:
    """Import MuJoCo without OpenGL: its GLFW runs `sys.executable`, which may be Kit itself."""
    chosen = os.environ.get("MUJOCO_GL")
    os.environ["MUJOCO_GL"] = "disable"
    try:
        importlib.import_module("mujoco")
    finally:
        del os.environ["MUJOCO_GL"]
        if chosen is not None:
            os.environ["MUJOCO_GL"] = chosen
