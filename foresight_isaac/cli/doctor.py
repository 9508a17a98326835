"""`foresight doctor`."""

import argparse
import importlib
import platform
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pxr import Usd

from foresight_isaac import __version__
from foresight_isaac.cli.output import note, report, table, working
from foresight_isaac.sim.headless import run_episode

Check = tuple[str, Callable[[], str]]
"""A name, and a function that says what it found or raises."""

_LIBRARIES = ("numpy", "scipy", "numba", "mujoco", "shapely")


def main(args: argparse.Namespace) -> int:
    """Run every check, whatever the earlier ones found."""
    with working():
        rows = [_outcome(*check) for check in _checks("isaac" if args.sim == "isaac" else "mujoco")]
    passed = all(row["passed"] for row in rows)
    if args.json:
        report({"passed": passed, "checks": rows}, as_json=True)
    else:
        table([["ok" if r["passed"] else "FAILED", r["name"], r["detail"]] for r in rows])
        print("All checks passed." if passed else "Please paste this report into a bug report.")
    return 0 if passed else 1


def _checks(sim: str) -> Iterator[Check]:
    yield "Foresight", lambda: f"{__version__}, Python {platform.python_version()}"
    yield "System", platform.platform
    yield "USD", lambda: ".".join(map(str, Usd.GetVersion()[1:]))
    for name in _LIBRARIES:
        yield name, partial(_version, name)
    if sim == "isaac":
        from foresight_isaac.extension.checkup import checks

        yield from checks()
    else:  # Only training needs it.
        yield "torch", partial(_version, "torch")
    for name in ("corridor", "shelf"):
        yield f"{name}: whole episode", partial(_episode, name, sim)


def _version(name: str) -> str:
    return str(importlib.import_module(name).__version__)


def _episode(name: str, sim: Any) -> str:
    result = run_episode(name, sim=sim).result
    summary = f"{result.outcome} in {sim} after {result.time_s:g} s"
    if result.outcome != "success":
        raise RuntimeError(f"{summary} {result.message} {result.contact_log or ''}".strip())
    return f"{summary}, planning p99 {result.plan_ms['p99']:.1f} ms"


def _outcome(name: str, check: Callable[[], str]) -> dict[str, Any]:
    note(f"Checking {name}")
    began = time.perf_counter()
    try:
        passed, detail = True, check()
    except Exception as error:
        passed, detail = False, " ".join(f"{type(error).__name__}: {error}".split())
    seconds = round(time.perf_counter() - began, 1)
    return {"name": name, "passed": passed, "detail": detail, "seconds": seconds}
