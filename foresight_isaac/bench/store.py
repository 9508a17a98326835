"""A bench's folder: each result is kept as it arrives, and a rerun carries on from them."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from foresight_isaac.bench.provenance import Provenance, differences, listed
from foresight_isaac.bench.runner import Finished
from foresight_isaac.bench.summary import Row, compare, summarise
from foresight_isaac.bench.sweep import Job, Sweep
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import atomic, claim, read_text
from foresight_isaac.core.results import FORMAT_VERSION, write_json

Bench = dict[str, Any]
"""The content of bench.json; docs/bench.md lists its fields."""

BENCH, JOURNAL, REPLAYS = "bench.json", "episodes.jsonl", "replays"
REPORTS = ("report.html", "summary.md", "summary.csv", "episodes.csv", "junit.xml")
MAX_FILE_MB = 2000
_START_AGAIN = "name another --out, or pass --force to start again"


def locate_bench(source: Path) -> Path:
    """The bench.json that a file or a folder stands for."""
    return source / BENCH if source.is_dir() else source


def load_bench(source: Path | str) -> Bench:
    """Read a bench of any release, with what a killed one had saved, and summarise it afresh."""
    path = locate_bench(Path(source))
    text = read_text(path, MAX_FILE_MB)
    try:
        bench = json.loads(text)
        if bench["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: written by a newer Foresight; upgrade to read it")
        if path.name == BENCH and "provenance" in bench and not bench["complete"]:
            bench["episodes"] += _journal(path.with_name(JOURNAL))
        return _summarised({"suites": {}} | bench)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        problem = f"{type(error).__name__}: {error}"
        raise InputError(f"{path}: not a file from `foresight bench` ({problem})") from None


def planned(bench: Bench) -> list[Job]:
    """Every episode that it should hold. The first release stored only those that it had."""
    if "scenarios" not in bench:
        return [Job.of(episode) for episode in bench["episodes"]]
    return [
        Job(name, planner, seed)
        for name, scenario in bench["scenarios"].items()
        for planner in scenario["planners"]
        for seed in range(*bench["seeds"])
    ]


def replay_path(folder: Path, job: Job) -> Path:
    """Named by a digest, as a scenario or a planner may have any name."""
    case = hashlib.sha256(ascii(job[:2]).encode()).hexdigest()[:12]
    return folder / REPLAYS / f"{case}-{job.seed}.gz"


def describe(sweep: Sweep, provenance: Provenance) -> Bench:
    """A bench with no episodes yet."""
    return {
        "format_version": FORMAT_VERSION,
        "complete": False,
        "sim": sweep.sim,
        "overrides": sweep.overrides,
        "seeds": [sweep.seeds.start, sweep.seeds.stop, sweep.seeds.step],
        "scenarios": {
            name: {"source": entry.source, "planners": entry.planners, "tuning": entry.tuning}
            for name, entry in sweep.scenarios.items()
        },
        "suites": sweep.suites,
        "provenance": provenance,
        "episodes": [],
    }


class Store:
    """Nothing in the folder changes before the first new result, so bad input loses nothing."""

    def __init__(self, folder: Path, described: Bench, *, replace: bool) -> None:
        self._folder, self._described, self._begun = folder, described, False
        self.episodes: dict[Job, Row] = {}
        if replace or not (folder / BENCH).exists():
            for name in (BENCH, JOURNAL, *REPORTS):
                claim(folder / name, replace=replace)
        else:
            self.episodes = {Job.of(e): e for e in self._resumable()["episodes"]}

    def add(self, finished: Finished) -> None:
        """Keep one result, so that it outlives this process."""
        if not self._begun:
            self._begin()
        episode = json.loads(finished.line)
        if finished.replay is not None:
            with atomic(replay_path(self._folder, Job.of(episode))) as partial:
                partial.write_bytes(finished.replay)
        with (self._folder / JOURNAL).open("a", encoding="utf-8") as journal:
            journal.write(finished.line + "\n")
        self.episodes[Job.of(episode)] = episode

    def save(self) -> Bench:
        """Write bench.json, which then holds all that the journal did."""
        bench = _summarised(self._described | {"episodes": list(self.episodes.values())})
        write_json(self._folder / BENCH, bench)
        with (self._folder / BENCH).open("ab") as file:
            os.fsync(file.fileno())
        (self._folder / JOURNAL).unlink(missing_ok=True)
        return bench

    def _begin(self) -> None:
        for name in REPORTS:
            (self._folder / name).unlink(missing_ok=True)
        if not self.episodes:
            (self._folder / JOURNAL).unlink(missing_ok=True)
            for replay in (self._folder / REPLAYS).glob(f"{'?' * 12}-*.gz"):
                replay.unlink()
        self.save()
        self._begun = True

    def _resumable(self) -> Bench:
        try:
            old = load_bench(self._folder)
        except InputError as error:
            raise InputError(f"{error}; {_START_AGAIN}") from None
        if "provenance" not in old:
            problem = "from an earlier version of Foresight"
        elif changed := listed(differences(_used(old), self._described["provenance"])):
            problem = f"that differ in {changed}"
        elif left := set(map(Job.of, old["episodes"])) - set(planned(self._described)):
            problem = f"that this command leaves out, such as {min(left)}"
        else:
            return old
        raise InputError(f"{self._folder} already holds results {problem}; {_START_AGAIN}")


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Keep a second bench out of the folder. The lock goes with its process, however that ends."""
    claim(folder / BENCH, replace=True)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder}: another bench is writing there") from None
    with lock:
        yield


def _used(bench: Bench) -> Provenance:
    """Without the scenarios and plug-ins that have no result yet, which may still be mended."""
    names = {episode[key] for episode in bench["episodes"] for key in ("scenario", "planner")}
    return bench["provenance"] | {
        part: {name: value for name, value in bench["provenance"][part].items() if name in names}
        for part in ("settings", "source")
    }


def _journal(path: Path) -> list[Row]:
    """Without the last line, if a kill cut it short."""
    lines = read_text(path, MAX_FILE_MB).split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def _summarised(bench: Bench) -> Bench:
    found, jobs = {Job.of(episode): episode for episode in bench["episodes"]}, planned(bench)
    episodes = [found[job] for job in jobs if job in found]
    return bench | {
        "complete": len(episodes) == len(jobs) and (bench["complete"] or "scenarios" in bench),
        "episodes": episodes,
        "summary": summarise(episodes, bench["suites"]),
        "comparisons": compare(episodes, bench["suites"]),
    }
