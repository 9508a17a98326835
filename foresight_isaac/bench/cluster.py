"""Episodes on a Dask cluster whose machines share no file system."""

import copy
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from foresight_isaac.bench.plugins import plugin_sources
from foresight_isaac.bench.provenance import Provenance, files_at, plugins
from foresight_isaac.bench.runner import Finished, crashed
from foresight_isaac.bench.sweep import Job, Sweep
from foresight_isaac.bench.worker import Crew, Dismissed
from foresight_isaac.core.errors import InputError
from foresight_isaac.scenario.catalogue import file_entries

try:
    import distributed
except ModuleNotFoundError:
    raise InputError("--scheduler needs the `cluster` extra: pip install '.[cluster]'") from None

MAX_PARCEL_MB = 1000
_FIRST_BATCH, _MAX_IN_FLIGHT = 200, 5000


class Parcel(distributed.WorkerPlugin):
    """A sweep and its files. The scheduler hands it to every worker, even one that joins later."""

    def __init__(self, sweep: Sweep, expected: Provenance) -> None:
        files = {
            path: file for name in plugins(sweep) for path, file in plugin_sources(name).items()
        }
        for path in sweep.included:
            files |= {file.as_posix(): file for file in files_at(Path(path)).values()}
        scenarios, folders = copy.deepcopy(sweep.scenarios), dict[str, str]()
        for entry in scenarios.values():
            for holder, key in file_entries(entry.settings):
                source = Path(holder[key])
                folder = folders.setdefault(str(source), f".inputs/{len(folders)}")
                files |= {f"{folder}/{name}": file for name, file in files_at(source).items()}
                holder[key] = f"{folder}/{source.name}"
        if sum(file.stat().st_size for file in files.values()) > MAX_PARCEL_MB * 1e6:
            raise InputError(f"the files to send to workers pass the limit of {MAX_PARCEL_MB} MB")
        self._files = {name: file.read_bytes() for name, file in files.items()}
        self._sweep, self._expected = replace(sweep, scenarios=scenarios), expected

    def setup(self, worker: Any) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="foresight-", dir=worker.local_directory))
        for name, content in self._files.items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_bytes(content)
        self.crew = Crew(worker.state.nthreads, self._sweep, self._expected, self._folder)

    def teardown(self, worker: Any) -> None:
        self.crew.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def run_on_cluster(
    sweep: Sweep,
    expected: Provenance,
    jobs: Iterable[Job],
    address: str,
    name: str,
    say: Callable[[str], None],
) -> Iterator[Finished]:
    """Results as they arrive. A bench with the same `name` replaces what a killed one left."""
    parcel, waiting, run = Parcel(sweep, expected), enumerate(jobs), uuid.uuid4().hex
    with _connect(address) as client:
        if not client.nthreads():
            say(f"Waiting for workers to join {address}.")
        submitted, running = dict[str, Job](), distributed.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for index, job in islice(waiting, count):
                submitted[key := f"episode-{run}-{index}"] = job
                running.add(client.submit(_play, name, *job, key=key, priority=-index))

        try:
            client.register_plugin(parcel, name)
            submit(_FIRST_BATCH)
            for future in running:
                job = submitted.pop(future.key)
                try:
                    yield future.result()
                except distributed.KilledWorker:
                    yield crashed(job, "every Dask worker that ran this episode died")
                except distributed.CancelledError:
                    raise OSError(f"lost the scheduler at {address}; rerun to resume") from None
                future.release()
                submit(min(2, _MAX_IN_FLIGHT - len(submitted)))
        except ImportError as error:
            raise InputError(f"install this Foresight on every machine: {error}") from None
        finally:
            with suppress(OSError, ValueError):  # It may have gone, or never taken the parcel.
                client.cancel([distributed.Future(key, client) for key in submitted])
                client.unregister_worker_plugin(name)


def _connect(address: str) -> Any:
    where = {"scheduler_file" if address.endswith(".json") else "address": address}
    if "scheduler_file" in where and not Path(address).is_file():
        raise InputError(f"--scheduler {address}: no such file")
    try:
        return distributed.Client(**where, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}") from None


def _play(name: str, scenario: str, planner: str, seed: int) -> Finished:
    try:
        return distributed.get_worker().plugins[name].crew.run(Job(scenario, planner, seed))
    except Dismissed:  # This Dask worker is shutting down.
        raise distributed.Reschedule from None
