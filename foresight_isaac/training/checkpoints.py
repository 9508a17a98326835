"""Resuming a training run. Its data are made again from the seed; its optimisers are stored."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import Any

import torch

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import atomic

_EVERY_S = 30.0
_FILES: ContextVar[Iterator[Path] | None] = ContextVar("checkpoints", default=None)


@contextmanager
def resumable(folder: Path, identity: str) -> Iterator[None]:
    """Keep each optimisation of the block in `folder`, which is removed once the block succeeds.

    `identity` describes the run. What another run left there is refused.
    """
    label = folder / "run.txt"
    if label.exists() and label.read_text(encoding="utf-8") != identity:
        raise InputError(
            f"{folder} holds an unfinished run with other options or data;"
            " repeat that run's command to resume it, or delete the folder"
        )
    if not label.exists():
        folder.mkdir(parents=True)
        label.write_text(identity, encoding="utf-8")
    token = _FILES.set(folder / f"{stage}.pt" for stage in count())
    try:
        yield
    except BaseException:
        if not any(folder.glob("*.pt")):  # With nothing to resume, it would only bar other runs.
            shutil.rmtree(folder)
        raise
    finally:
        _FILES.reset(token)
    shutil.rmtree(folder)


class Checkpoint:
    """The state of one optimisation: objects with a `state_dict`, and the random generator."""

    def __init__(self, path: Path | None, parts: dict[str, Any]) -> None:
        self._path, self._parts, self._kept_at = path, parts, time.monotonic()

    def restore(self) -> int:
        """Load what is stored; returns the number of steps that are done."""
        if self._path is None or not self._path.exists():
            return 0
        stored = torch.load(self._path, weights_only=True)
        for name, part in self._parts.items():
            part.load_state_dict(stored[name])
        torch.set_rng_state(stored["random"])
        return stored["steps"]

    def keep(self, steps: int, *, last: bool) -> None:
        """Store the state after `steps` steps, if that is due."""
        if self._path is not None and (last or time.monotonic() - self._kept_at > _EVERY_S):
            state = {name: part.state_dict() for name, part in self._parts.items()}
            with atomic(self._path) as partial:
                torch.save(state | {"random": torch.get_rng_state(), "steps": steps}, partial)
            self._kept_at = time.monotonic()


def next_checkpoint(parts: dict[str, Any]) -> Checkpoint:
    """For the run's next optimisation. Outside `resumable`, it stores nothing."""
    files = _FILES.get()
    return Checkpoint(None if files is None else next(files), parts)
