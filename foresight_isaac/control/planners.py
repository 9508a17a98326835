"""Planners by name. Importing this is quick: each planner's modules load when it is built."""

import importlib
import sys
from pathlib import Path
from typing import Any

from foresight_isaac.core.errors import InputError, unknown

PLANNERS = {
    "crowd": {
        "linres-tube": "Convex QPs over how people respond, with calibrated margins",
        "tube-mppi": "MPPI under a chance constraint on SCOPE's tubes",
        "linres": "Convex QP over how people respond to the plan",
        "residual": "The QP with the residual predictor",
        "sfm": "Baseline: the QP with social-force forecasts",
        "cv": "Baseline: the QP with constant-velocity forecasts",
        "orca": "Baseline: reciprocal velocity obstacles along the route",
        "kalman-mppi": "Baseline: MPPI on a Kalman filter's forecast",
        "diff-mppi": "Baseline: MPPI on SCOPE's modes, without their tubes",
        "mppi": "Baseline: MPPI that takes people to stand still",
        "log-mppi": "Baseline: the same with heavy-tailed exploration",
        "blind": "Drives straight at the goal, unguarded",
    },
    "maze": {
        "tube-mppi": "MPPI that explores inside the tube of a diffusion path",
        "diff-mppi": "Baseline: the same path, with a fixed exploration",
        "log-mppi": "Baseline: no path, and heavy-tailed exploration",
        "mppi": "Baseline: no path, and Gaussian exploration",
        "diffusion": "Baseline: follows the diffusion path as it is",
        "blind": "Drives straight at the goal, unguarded",
    },
    "shelf": {
        "tube-mppi": "MPPI that explores inside the tube of a diffusion path",
        "no-forecast": "Baseline: the same, taking a hand to stay where it is",
        "diff-mppi": "Baseline: MPPI along the likeliest diffusion path, without its tube",
        "diffusion": "Baseline: the likeliest diffusion path, played as it is",
        "mppi": "Baseline: MPPI along the straight line in joint space",
        "blind": "Ignores every obstacle, unguarded",
    },
}
"""For each kind of scenario; the first is its default."""
PLANNERS["reach"] = {k: v for k, v in PLANNERS["shelf"].items() if k != "no-forecast"}


def default_planner(kind: str) -> str:
    """The planner that runs when none is named."""
    return next(iter(PLANNERS[kind]))


def check_planner(name: str, kind: str) -> None:
    """Refuse a name that is neither built in nor importable."""
    if ":" in name:
        import_plugin(name)
    elif name not in PLANNERS[kind]:
        own = "module:name (as in my_planner:MyPlanner for a class in my_planner.py)"
        raise InputError(unknown(f"{kind} planner", name, [*PLANNERS[kind], own]))


def import_plugin(name: str) -> Any:
    """The object that `module:name` names. The working folder is searched last."""
    module_name, _, attribute = name.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), attribute]):
        raise InputError(f"planner {name!r}: expected module:name, such as my_planner:MyPlanner")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(f"planner {name!r}: {error}") from None
    if not hasattr(module, attribute):
        choices = [key for key, value in vars(module).items() if callable(value)]
        raise InputError(f"planner {name!r}: {unknown('name', attribute, choices)}")
    return getattr(module, attribute)
