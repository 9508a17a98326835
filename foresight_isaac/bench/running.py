"""A sweep, from its first missing episode to its stored results."""

import socket
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path

from foresight_isaac.bench.provenance import Provenance
from foresight_isaac.bench.runner import Finished, Runner
from foresight_isaac.bench.store import Bench, Store, sole_writer
from foresight_isaac.bench.sweep import Job, Sweep
from foresight_isaac.bench.worker import run_locally
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.progress import progress


def run_sweep(
    sweep: Sweep,
    described: Bench,
    folder: Path,
    say: Callable[[str], None],
    *,
    workers: int = 1,
    scheduler: str | None = None,
    replace: bool = False,
) -> Bench:
    """Run what `folder` lacks. What has finished is kept, whatever stops the rest."""
    if sweep.sim == "isaac" and (workers > 1 or scheduler):
        raise InputError("--sim isaac runs in this process; drop --workers and --scheduler")
    if workers > 1 and scheduler:
        raise InputError("with --scheduler, the cluster decides how many run; drop --workers")
    with sole_writer(folder):
        store = Store(folder, described, replace=replace)
        jobs = [job for job in sweep.jobs() if job not in store.episodes]
        if kept := len(store.episodes):
            say(f"{folder} already holds {kept:,} of the {kept + len(jobs):,} episodes.")
        expected = described["provenance"]
        try:
            with closing(_results(sweep, expected, jobs, folder, say, workers, scheduler)) as done:
                for finished in progress(done, "Episodes", len(jobs)) if jobs else ():
                    store.add(finished)
        except BaseException:
            if len(store.episodes) > kept:
                store.save()
                say(f"Kept {len(store.episodes):,} episodes. The same command carries on.")
            raise
        return store.save()


def _results(
    sweep: Sweep,
    expected: Provenance,
    jobs: list[Job],
    folder: Path,
    say: Callable[[str], None],
    workers: int,
    scheduler: str | None,
) -> Generator[Finished, None, None]:
    if sweep.sim == "isaac":
        yield from map(Runner(sweep).run, jobs)
    elif scheduler:
        from foresight_isaac.bench.cluster import run_on_cluster

        name = f"foresight {socket.gethostname()} {folder.resolve()}"
        yield from run_on_cluster(sweep, expected, jobs, scheduler, name, say)
    else:
        yield from run_locally(sweep, expected, jobs, workers)
