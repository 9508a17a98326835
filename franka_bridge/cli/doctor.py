"""`franka-bridge doctor`. It never moves the arm."""

import argparse
import os
from pathlib import Path

from foresight_isaac.cli.output import report, table, working
from foresight_isaac.core.errors import InputError
from foresight_isaac.scenario.loading import load_scenario
from franka_bridge import builds
from franka_bridge.arm import keeping_priority, read_only
from franka_bridge.calibration import commands as calibration
from franka_bridge.runner import RunCfg
from franka_bridge.speed import measure, run_ideal
from franka_bridge.summary import MAX_MISSED, MAX_P99_MS
from franka_bridge.tracking import commands as tracking

REALTIME_FLAG = Path("/sys/kernel/realtime")
"""The file that libfranka itself reads."""


def main(args: argparse.Namespace) -> int:
    """Fails if any check does."""
    with working():
        checks = [
            calibration.verdict("real-time kernel", _kernel),
            calibration.verdict("real-time priority", _priority),
            calibration.verdict("franky", _franky, args.model),
            *([calibration.verdict("robot", _robot, args.robot)] if args.robot else []),
            *calibration.checks(args.calibration),
            *tracking.checks(args.calibration),
            calibration.verdict("50 Hz", _rate, args.ticks),
        ]
    healthy = all(ok for _, ok, _ in checks)
    if args.json:
        rows = [{"name": name, "ok": ok, "detail": detail} for name, ok, detail in checks]
        report({"ok": healthy, "checks": rows}, as_json=True)
    else:
        table([["ok" if ok else "FAIL", name, detail] for name, ok, detail in checks])
    return int(not healthy)


def _kernel() -> str:
    if not REALTIME_FLAG.exists() or REALTIME_FLAG.read_text().strip() != "1":
        raise InputError("a real arm needs a kernel with PREEMPT_RT; --simulated does not")
    return os.uname().release


def _priority() -> str:
    needed = os.sched_get_priority_max(os.SCHED_FIFO)
    try:
        with keeping_priority():
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(needed))
    except PermissionError:
        advice = f"add `YOUR_USER - rtprio {needed}` to /etc/security/limits.conf"
        raise InputError(f"{advice}, and log in again") from None
    return f"may use priority {needed}"


def _franky(model: str) -> str:
    builds.check_model(model, f"--model {model}")
    return f"built for libfranka {builds.installed_libfranka()}"


def _robot(host: str) -> str:
    with read_only(host) as robot:
        return f"{robot.robot_id}, at {robot.joints().round(2).tolist()}"


def _rate(ticks: int) -> str:
    figures = measure(run_ideal, RunCfg(scenario=load_scenario("shelf"), folder=Path()), ticks)
    detail = (
        f"99% of {figures['ticks']} ticks within {figures['tick_ms']['p99']:.1f} ms "
        f"(at most {MAX_P99_MS:g}), {figures['missed_percent']:.1f}% late "
        f"(at most {100 * MAX_MISSED:g})"
    )
    if not figures["holds"]:
        raise InputError(f"{detail}; close other programs, or lower mppi.rollouts")
    return detail
