"""Episodes in child processes, so that a crash or a hang costs one episode and no more.

Parent and child exchange pickles over the child's standard input and output. The child is not
made by `multiprocessing`, because a Dask worker may not have such children.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from pathlib import Path
from queue import Empty, LifoQueue
from typing import IO, Any

from foresight_isaac.bench.provenance import Provenance, differences, listed, provenance
from foresight_isaac.bench.runner import Finished, Runner, crashed
from foresight_isaac.bench.sweep import Job, Sweep
from foresight_isaac.core.errors import InputError
from foresight_isaac.geometry.jit import announce_compilation

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_CHILD = (
    "from foresight_isaac.sim.kit_python import import_numba; import_numba();"
    f"from {__name__} import serve; serve()"
)
_KILLED = (-9, -15)
"""SIGKILL and SIGTERM come from outside, so the episode gets a second try."""


class Dismissed(Exception):
    """The worker was closed before it could finish the episode."""


class Worker:
    """One child, which starts when it is needed. `folder` holds files that were sent with it."""

    def __init__(self, sweep: Sweep, expected: Provenance, folder: Path | None = None) -> None:
        self._sweep, self._expected, self._folder = sweep, expected, folder
        self._child: subprocess.Popen[bytes] | None = None
        self._closed = False

    def run(self, job: Job, tries: int = 2) -> Finished:
        """Play one episode. Bad input is raised; a crash is a result."""
        if self._closed:
            raise Dismissed
        messages: list[Any] = [job] if self._child else [(self._sweep, self._expected), job]
        child, began = self._child or self._start(), time.monotonic()
        assert child.stdin
        assert child.stdout
        try:
            for message in messages:
                _send(child.stdin, message)
            reply = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status, self._child = _reap(child), None
            if self._closed or (status in _KILLED and tries > 1):
                return self.run(job, tries - 1)
            return crashed(job, self._cause(status, time.monotonic() - began))
        if isinstance(reply, str):
            raise InputError(reply)
        return reply

    def interrupt(self) -> None:
        """From any thread: end the episode that is running, and take no other."""
        self._closed = True
        if child := self._child:
            child.kill()

    def close(self) -> None:
        """Let an idle child finish, so that a plug-in can flush its files."""
        self._closed = True
        if child := self._child:
            _reap(child)

    def _start(self) -> "subprocess.Popen[bytes]":
        path = [str(self._folder), *sys.path] if self._folder else sys.path
        search = {"PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in path)}
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self._folder,
            env=os.environ | dict.fromkeys(_THREADS, "1") | search,
            process_group=0 if os.name == "posix" else None,  # Ctrl-C is for the parent.
        )
        return self._child

    def _cause(self, status: int, elapsed_s: float) -> str:
        if elapsed_s >= (limit := self._sweep.episode_timeout_s):
            return f"no result within --episode-timeout, {limit:g} s"
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return f"the worker process died ({how})"


class Crew:
    """Workers that threads share. The one used last is used next, as it has warmed up."""

    def __init__(
        self, size: int, sweep: Sweep, expected: Provenance, folder: Path | None = None
    ) -> None:
        self._workers = [Worker(sweep, expected, folder) for _ in range(size)]
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def run(self, job: Job) -> Finished:
        """Play one episode on a free worker."""
        worker = self._idle.get()
        try:
            return worker.run(job)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        """End every child."""
        idle = []
        with suppress(Empty):
            while True:
                idle.append(self._idle.get_nowait())
        for worker in set(self._workers) - set(idle):
            worker.interrupt()
        with ThreadPoolExecutor(len(self._workers)) as threads:
            list(threads.map(Worker.close, idle))
        for worker in idle:  # So that a late job is dismissed, and does not wait.
            self._idle.put(worker)


def run_locally(
    sweep: Sweep, expected: Provenance, jobs: Iterable[Job], workers: int
) -> Iterator[Finished]:
    """Results as they arrive."""
    crew, waiting = Crew(workers, sweep, expected), iter(jobs)
    running: set[Future[Finished]] = set()
    with ThreadPoolExecutor(workers) as threads:
        try:
            while running := running | {
                threads.submit(crew.run, job) for job in islice(waiting, 2 * workers - len(running))
            }:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            crew.close()


def serve() -> None:
    """The child: read a sweep, then answer each job, until the parent hangs up."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    faulthandler.enable()
    runner = None
    with suppress(EOFError, BrokenPipeError), announce_compilation(print):
        sweep, expected = pickle.load(requests)
        while True:
            job = pickle.load(requests)
            faulthandler.dump_traceback_later(sweep.episode_timeout_s, exit=True)
            try:
                runner = runner or _verified(sweep, expected)
                reply: Finished | str = runner.run(job)
            except InputError as error:
                reply = str(error)
            faulthandler.cancel_dump_traceback_later()
            _send(replies, reply)


def _verified(sweep: Sweep, expected: Provenance) -> Runner:
    if changed := listed(differences(expected, provenance(sweep))):
        raise InputError(
            f"a worker does not have what this bench began with; it differs in {changed}"
        )
    return Runner(sweep)


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _reap(child: "subprocess.Popen[bytes]") -> int:
    """Hang up, and return the exit status."""
    try:
        child.communicate(timeout=5)
    except subprocess.TimeoutExpired:
        child.kill()
    return child.wait()
