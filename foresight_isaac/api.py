"""The Python interface, in one place. Nothing here loads a simulator until it is needed."""

from typing import TYPE_CHECKING, Any

from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.factory import make_controller
from foresight_isaac.control.maze.config import MazeControlCfg
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import ArmObservation, BaseObservation, Command, Hand
from foresight_isaac.core.results import load_run, save_run
from foresight_isaac.core.solids import Solid
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.scenario.loading import load_scenario

if TYPE_CHECKING:
    from foresight_isaac.sim.headless import run_episode, run_episodes

__all__ = [
    "ArmControlCfg",
    "ArmObservation",
    "BaseControlCfg",
    "BaseObservation",
    "Command",
    "Hand",
    "InputError",
    "MazeControlCfg",
    "Solid",
    "Tubes",
    "load_run",
    "load_scenario",
    "make_controller",
    "run_episode",
    "run_episodes",
    "save_run",
]


def __getattr__(name: str) -> Any:
    if name not in ("run_episode", "run_episodes"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from foresight_isaac.sim import headless

    return getattr(headless, name)
