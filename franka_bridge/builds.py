"""Which build of franky fits which robot. Each build speaks one version of the protocol."""

import importlib
import importlib.metadata
import re
import shlex
import sys
from types import ModuleType
from typing import NamedTuple

from foresight_isaac.core.errors import InputError

_INDEX = "https://timschneider42.github.io/franky/whl/by-robot-server-version"
_FIRST_FR3_LIBRARY = (0, 10)


class Build(NamedTuple):
    """A robot, its protocol version, and the libfranka that speaks it."""

    robot: str
    server: int
    libfranka: str


BUILDS = {
    "panda": Build("a Panda with system 4.2.1 or later", 5, "0.9.2"),
    "fr3": Build("an FR3 with system 5.9.0 or later", 10, "0.21.2"),
}
"""The newest for each model. The FR3's is the default wheel, and fits the simulator too."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional package, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is missing: pip install 'foresight-isaac[{extra}]'"
        ) from None


def installed_libfranka() -> str:
    """The version of libfranka inside the installed franky."""
    require("franky", "franka")
    suffix = importlib.metadata.version("franky-control").partition("+libfranka.")[2]
    return suffix or BUILDS["fr3"].libfranka


def installed_model() -> str:
    """The only model that the installed franky can connect to."""
    version = tuple(map(int, installed_libfranka().split(".")[:2]))
    return "fr3" if version >= _FIRST_FR3_LIBRARY else "panda"


def check_model(model: str, needed_by: str) -> None:
    """Refuse a build that cannot connect to this model, or would connect to the other one."""
    if installed_model() != model:
        build = BUILDS[model]
        raise InputError(
            f"{needed_by} needs another franky than this one, for libfranka "
            f"{installed_libfranka()}; for {build.robot}, run: {install_line(build.server)}"
        )


def install_line(server: int) -> str:
    """The command that gives this environment the franky for a protocol version."""
    return (
        f"{shlex.quote(sys.executable)} -m pip install --force-reinstall --no-deps "
        f"'franky-control~=2.0' --extra-index-url {_INDEX}/{server}/"
    )


def explain_mismatch(message: str) -> str:
    """libfranka's complaint about versions, as what to do about it."""
    if (found := re.search(r"server version: (\d+)", message)) is None:
        return message
    return f"this robot needs another build of franky; run: {install_line(int(found[1]))}"
