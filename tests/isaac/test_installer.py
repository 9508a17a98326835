"""The installer, with real pip, an empty Python and a folder of made-up wheels for an index."""

import os
import subprocess
import sys
import zipfile

import pytest

from tests.isaac.double.kit import ROOT
from tests.isaac.double.standalone import make_folder

BUNDLED = {"numpy": "2.3.1", "llvmlite": "0.46.0", "pillow": "11.0", "rich": "13.0"}
INDEX = [
    ("numpy", "2.3.1"),
    ("numpy", "9.0"),
    ("llvmlite", "0.46.0"),
    ("llvmlite", "0.50.0"),
    ("numba", "0.63", "llvmlite<0.47", "numpy"),
    ("numba", "0.68", "llvmlite>=0.50", "numpy"),
    ("mujoco", "3.8.0", "etils", "numpy", "typing_extensions"),
    ("safetensors", "1.0", "torch"),
    *[(name, "9.0") for name in ("etils", "typing_extensions", "torch", "daqp", "shapely")],
    *[(name, "9.0") for name in ("tomli_w", "imageio_ffmpeg", "filelock", "threadpoolctl")],
]


def metadata(name, version, *needs):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    return "\n".join([*lines, *(f"Requires-Dist: {need}" for need in needs)]) + "\n"


@pytest.fixture
def isaac(tmp_path):
    (tmp_path / "wheels").mkdir()
    for name, version, *needs in INDEX:
        info = f"{name}-{version}.dist-info"
        with zipfile.ZipFile(
            tmp_path / "wheels" / f"{name}-{version}-py3-none-any.whl", "w"
        ) as wheel:
            wheel.writestr(f"{info}/METADATA", metadata(name, version, *needs))
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "python"], check=True)
    folder = make_folder(tmp_path / "isaac", "6.0.1", tmp_path / "python" / "bin" / "python")
    (folder / "site" / "pip").symlink_to(pytest.importorskip("pip").__path__[0])
    for name, version in BUNDLED.items():
        info = folder / "exts/omni.isaac.core_archive/pip_prebundle" / f"{name}-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(metadata(name, version))
    return folder


def install(isaac):
    index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(isaac.parent / "wheels")}
    environment = {"PATH": os.environ["PATH"], "PIP_CONFIG_FILE": os.devnull} | index
    command = [isaac / "python.sh", ROOT / "scripts" / "install_isaac.py"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return done, {path.stem for path in isaac.parent.glob("python/lib/*/site-packages/*.dist-info")}


def test_only_what_is_missing_is_installed(isaac):
    done, installed = install(isaac)
    assert done.returncode == 0, done.stderr
    names = "daqp", "etils", "filelock", "imageio_ffmpeg", "shapely", "threadpoolctl", "tomli_w"
    plain = {f"{name}-9.0" for name in names}
    assert installed == plain | {"numba-0.63", "mujoco-3.8.0", "safetensors-1.0"}
    assert (isaac / "extsUser" / "foresight_isaac" / "extension.toml").is_file()
    python = isaac.parent / "python" / "bin" / "python"
    subprocess.run([python, "-I", "-c", "import foresight_isaac"], check=True)
    assert "To install: nothing" in install(isaac)[0].stdout


def test_another_copy_is_left_alone(isaac):
    (isaac / "extsUser" / "foresight_isaac").mkdir(parents=True)
    done, installed = install(isaac)
    assert "is not this checkout" in done.stderr
    assert (done.returncode, installed) == (1, set())
