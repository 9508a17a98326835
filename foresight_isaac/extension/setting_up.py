"""A scenario on the user's open stage, from a form. Nothing is written to the stage."""

import asyncio
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import omni.kit.app
import tomli_w
from pxr import Gf, Usd, UsdGeom

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import atomic, claim
from foresight_isaac.core.settings import SettingError
from foresight_isaac.extension.overlays import Stroke, solid_strokes, wall_strokes
from foresight_isaac.scenario.crowd import CrowdScenario
from foresight_isaac.scenario.loading import ScenarioFile, check_scenario
from foresight_isaac.scenario.reach import ReachScenario
from foresight_isaac.scenario.saving import to_table
from foresight_isaac.scenario.shelf import ShelfScenario
from foresight_isaac.scenario.site import BaseSiteCfg, SiteCfg
from foresight_isaac.stage import site as sites
from foresight_isaac.stage.colliders import Survey
from foresight_isaac.stage.prims import world_matrix

DISC, HOLONOMIC, DIFFERENTIAL, ARM = ROBOTS = (
    "A disc base",
    "Your base, holonomic",
    "Your base, differential",
    "A Panda",
)
_SLICE_OF_FRAME_S, _DOORWAY_M, _NAME = 0.01, 0.6, Path("set-up")


@dataclass(frozen=True, kw_only=True)
class Form:
    """The fields, as typed. A place is a prim's path, or coordinates in metres with Z up."""

    robot: str
    start: str
    goal: str
    object: str
    floor: str
    height: str
    region: str
    ignore: str
    people: int


@dataclass(frozen=True)
class Preview:
    """The scenario with its obstacles, their outlines in the stage's frame, and the doubts."""

    scenario: ScenarioFile
    strokes: list[Stroke]
    notes: list[str]


async def preview(stage: Usd.Stage, form: Form) -> Preview:
    """Read the stage a little each frame, since only this thread may; then think on another."""
    keys = _arm_keys(stage, form) if form.robot == ARM else _base_keys(stage, form)
    scenario = check_scenario(_NAME, keys | {"stage": stage.GetRootLayer().identifier})
    survey, began = Survey(), perf_counter()
    for _ in sites.look_round(stage, scenario.settings.site, survey):
        if perf_counter() - began > _SLICE_OF_FRAME_S:
            await omni.kit.app.get_app().next_update_async()
            began = perf_counter()
    back = np.array(sites.to_scenario(stage, scenario.settings.site).GetInverse())
    try:
        settings = await asyncio.to_thread(sites.with_obstacles, scenario.settings, survey)
    except SettingError as error:
        raise InputError("\n".join([str(error), *survey.notes()])) from None
    if isinstance(settings, CrowdScenario):
        span = settings.site.step, settings.site.height
        lines, kind = list(wall_strokes(np.array(settings.walls), span)), "walls"
    else:
        assert isinstance(settings, ShelfScenario | ReachScenario)
        lines, kind = [s for solid in settings.obstacles for s in solid_strokes(solid)], "solids"
    lines = [line._replace(points=line.points @ back[:3, :3] + back[3, :3]) for line in lines]
    summary = f"{len(survey.colliders)} colliders give {settings.site.taken} {kind}."
    return Preview(replace(scenario, settings=settings), lines, [summary, *survey.notes(30)])


def save(scenario: ScenarioFile, path: Path) -> None:
    """Write a previewed scenario, if an episode can be drawn from it. It replaces no file."""
    if path.suffix != ".toml":
        raise InputError(f"{path}: name a .toml file")
    if path.exists():
        raise InputError(f"{path}: already exists; name another")
    claim(path, replace=False)
    scenario.layout(0)
    table = to_table(scenario.settings)
    if Path(table["stage"]).anchor == path.absolute().anchor:
        location = os.path.relpath(Path(table["stage"]).resolve(), path.resolve().parent)
        table["stage"] = Path(location).as_posix()
    with atomic(path) as partial:
        partial.write_text(tomli_w.dumps(table), encoding="utf-8")


def _base_keys(stage: Usd.Stage, form: Form) -> dict[str, Any]:
    site = BaseSiteCfg.from_table(
        {
            "origin": (0, 0, *_numbers(form.floor, "Floor", 1)),
            "height": _numbers(form.height, "Height", 1)[0],
            "region": _numbers(form.region, "Region", 4) if form.region else None,
            "ignore": form.ignore.split(),
            "robot": None if form.robot == DISC else form.start,
        }
    )
    frame, robot = sites.to_scenario(stage, site), dict[str, Any]()
    if site.robot is None:
        start = _place(stage, form.start, "Start", frame, 2)
    else:
        start = sites.steered_point(stage, site, frame).round(4).tolist()
        robot["radius"] = sites.own_radius(stage, site)
    if form.robot == DIFFERENTIAL:
        robot["drive"] = "differential"
    goal = _place(stage, form.goal, "Goal", frame, 2)
    ends = [
        [x - _DOORWAY_M, y - _DOORWAY_M, x + _DOORWAY_M, y + _DOORWAY_M] for x, y in (goal, start)
    ]
    flow = {"count": form.people, "start": ends[0], "goal": ends[1], "respawn": True}
    return {
        "kind": "crowd",
        "timeout_s": min(60 + round(4 * math.dist(start, goal)), 3600),
        "site": site,
        "robot": robot | {"start": start, "goal": goal},
        "crowd": {"flows": [flow]},
    }


def _arm_keys(stage: Usd.Stage, form: Form) -> dict[str, Any]:
    upright, yaw, ignore = sites.to_scenario(stage, SiteCfg()), 0.0, form.ignore.split()
    origin = _place(stage, form.start, "Start", upright, 3)
    if form.start.startswith("/"):
        forward = (world_matrix(stage.GetPrimAtPath(form.start)) * upright)[0]
        yaw = round(math.atan2(forward[1], forward[0]), 6)
    if form.object.startswith("/"):  # Our ball takes its place.
        ignore.append(form.object)
    site = SiteCfg.from_table({"origin": origin, "yaw": yaw, "ignore": ignore})
    to_arm = upright.GetInverse() * sites.to_scenario(stage, site)
    places = {
        key: to_arm.Transform(Gf.Vec3d(*_place(stage, text, label, upright, 3)))
        for key, text, label in (("object", form.object, "Object"), ("place", form.goal, "Goal"))
    }
    keys = {key: {"position": np.round(point, 4).tolist()} for key, point in places.items()}
    return {"kind": "shelf", "site": site} | keys


def _place(stage: Usd.Stage, text: str, label: str, frame: Gf.Matrix4d, count: int) -> list[float]:
    if not text.startswith("/"):
        return _numbers(text, label, count, "a prim's path, or ")
    if not (prim := sites.find_prim(stage, text, label)).IsA(UsdGeom.Xformable):
        raise SettingError(label, f"{text} has no position")
    return np.round((world_matrix(prim) * frame).ExtractTranslation(), 4).tolist()[:count]


def _numbers(text: str, label: str, count: int, other: str = "") -> list[float]:
    try:
        numbers = [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        wanted = "a number" if count == 1 else f"{count} numbers"
        raise SettingError(label, f"expected {other}{wanted} in metres, got {text!r}")
    return numbers
