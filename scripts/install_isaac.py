"""Add Foresight to Isaac Sim 5.1 or 6.0. Run this with Isaac Sim's own Python:

    ./python.sh /path/to/foresight/scripts/install_isaac.py

It installs only the packages that are missing, and never replaces one.
"""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT))

from foresight_isaac.core.errors import InputError  # noqa: E402
from foresight_isaac.sim.kit_python import COMMAND_PACKAGES, PACKAGES  # noqa: E402

NAME = "foresight_isaac"
ARCHIVES = (
    "omni.isaac.core_archive",
    "omni.isaac.ml_archive",
    "omni.kit.pip_archive",
    "omni.pip.compute",
)
"""Extensions whose packages Kit puts on the path as it starts, where pip does not see them."""
KITS_OWN = {"coverage", "numpy", "pydantic", "scipy", "torch", "typing-extensions", "usd-core"}
"""Never installed, even if they are not found."""


def isaac_folder() -> Path:
    """python.sh names it. An Isaac Sim from pip is its `isaacsim` package."""
    if folder := os.environ.get("ISAAC_PATH"):
        return Path(folder)
    if (spec := importlib.util.find_spec("isaacsim")) and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    raise InputError(f"{sys.executable} is not Isaac Sim's Python; run this with its python.sh")


def canonical(requirement: str) -> str:
    """The name in a requirement, as pip compares them."""
    return re.sub(r"[-_.]+", "-", re.split(r"[<>=]", requirement)[0]).lower()


def bundled(isaac: Path, names: tuple[str, ...], more: list[str]) -> dict[str, str]:
    """Versions by name, of what these extensions bundle and what is in `more` folders."""
    patterns = [f"{depth}ext*/{name}*/pip_prebundle" for name in names for depth in ("", "kit/")]
    folders = [str(folder) for pattern in patterns for folder in sorted(isaac.glob(pattern))]
    found = list(importlib.metadata.distributions(path=[*folders, *more]))
    return {canonical(each.name): each.version for each in reversed(found) if each.name}


def unbundled(folders: list[str]) -> list[str]:
    """python.sh puts bundles on the path that the app may never enable."""
    return [folder for folder in folders if "pip_prebundle" not in folder]


def pip(*arguments: str) -> None:
    """`pip install`, in this Python."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    path = os.pathsep.join(unbundled(os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    subprocess.run([*command, *arguments], check=True, env=os.environ | {"PYTHONPATH": path})


def plan(versions: dict[str, str], optional: dict[str, str]) -> list[str]:
    """Exact releases of what is missing, chosen to work with the `versions` that are there.

    What an `optional` extension bundles is installed in the same release, so that either will do.
    """
    requirements = (PACKAGES | COMMAND_PACKAGES).values()
    if not (wanted := [text for text in requirements if canonical(text) not in versions]):
        return []
    with tempfile.TemporaryDirectory() as folder:
        pins, report = Path(folder, "pins.txt"), Path(folder, "report.json")
        pins.write_text(
            "".join(f"{name}=={version}\n" for name, version in (optional | versions).items())
        )
        pip("--dry-run", "--report", str(report), "--constraint", str(pins), *wanted)
        chosen = [each["metadata"] for each in json.loads(report.read_bytes())["install"]]
    taken = KITS_OWN | set(versions)
    return [f"{m['name']}=={m['version']}" for m in chosen if canonical(m["name"]) not in taken]


def install(*, dry_run: bool) -> None:
    """Check first, then install, then link."""
    isaac = isaac_folder()
    if not (isaac / "apps").is_dir():
        raise InputError(f"{isaac}: not Isaac Sim's folder, which has `apps` in it")
    link = isaac / "extsUser" / NAME
    if os.path.lexists(link) and link.resolve() != ROOT:
        raise InputError(f"{link}: exists, and is not this checkout; remove it first")
    versions = bundled(isaac, ARCHIVES, unbundled(sys.path))
    packages = plan(versions, bundled(isaac, ("isaacsim.pip.newton",), []))
    print(f"To install: {', '.join(packages) or 'nothing'}\nTo link: {link} -> {ROOT}")
    if dry_run:
        return
    if packages:
        pip("--no-deps", *packages)
    if not link.exists():
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(ROOT, target_is_directory=True)
    # This lets standalone scripts import Foresight without enabling the extension.
    Path(sysconfig.get_path("purelib"), f"{NAME}.pth").write_text(f"{ROOT}\n", encoding="utf-8")
    print(f"Done. Start Isaac Sim with `--enable {NAME}`, or enable it in Window > Extensions.")


def main() -> int:
    """The exit status is 2 for the wrong Python or folder, and 3 if installing fails."""
    parser = argparse.ArgumentParser(description="Add Foresight to the Isaac Sim that runs this.")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be done")
    try:
        install(dry_run=parser.parse_args().dry_run)
    except (InputError, OSError, subprocess.CalledProcessError) as error:
        print(f"install_isaac: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
