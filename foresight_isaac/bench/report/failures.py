"""The failed episodes that a report embeds, within fixed limits."""

import base64
import shlex
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from foresight_isaac.bench.store import Bench, replay_path
from foresight_isaac.bench.summary import Row
from foresight_isaac.bench.sweep import Job
from foresight_isaac.scenario.catalogue import built_in

MAX_FAILURES, MAX_REPLAY_MB, _MAX_MESSAGE = 10_000, 10, 300


def failures(bench: Bench, folder: Path) -> dict[str, Any]:
    """For `failures.js`. Scenarios and planners take turns, so that each gets its share of room."""
    cases: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for episode in bench["episodes"]:
        if episode["outcome"] != "success":
            cases[episode["scenario"], episode["planner"]].append(episode)
    numbers = {case: index for index, case in enumerate(cases)}
    in_turn = [episode for episode in chain(*zip_longest(*cases.values())) if episode]
    rows, room = [], MAX_REPLAY_MB * 1e6
    for episode in in_turn[:MAX_FAILURES]:
        job, replay = Job.of(episode), None
        if room > 0 and (path := replay_path(folder, job)).is_file():
            replay = base64.b64encode(path.read_bytes()).decode()
            room -= len(replay)
        rows.append([numbers[job[:2]], job.seed, episode["outcome"], _cause(episode), replay])
    return {
        "cases": [[*case, command(bench, *case)] for case in cases],
        "rows": sorted(rows, key=lambda row: row[:2]),
        "total": len(in_turn),
    }


def command(bench: Bench, scenario: str, planner: str) -> str:
    """What repeats an episode from the bench's working folder, once `--seed` is added."""
    guess = scenario if scenario in built_in() else f"{scenario}.toml"
    source = bench["scenarios"][scenario]["source"] if "scenarios" in bench else guess
    words = ["foresight", "run", "./" * source.startswith("-") + source, "--planner", planner]
    words += chain.from_iterable(("--set", override) for override in bench["overrides"])
    return shlex.join(words + ["--sim", bench["sim"]] * (bench["sim"] != "auto"))


def _cause(episode: Row) -> str:
    said = [episode["message"][:_MAX_MESSAGE]]
    if log := episode["contact_log"]:
        worst = max(log, key=lambda contact: contact["depth_m"])
        count = f"{len(log)} contacts, the deepest" if len(log) > 1 else "A contact of"
        depth, other = f"{100 * worst['depth_m']:.1f} cm", worst["other"][:80]
        said.append(f"{count} {depth} with {other} at {worst['time_s']:.1f} s")
    if episode["reached"] is False:
        said.append(f"Short of the goal after {episode['time_s']:.1f} s")
    return ". ".join(filter(None, said))
