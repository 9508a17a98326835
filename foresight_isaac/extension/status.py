"""The window's message line, and the one long job that may be under way."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import carb

from foresight_isaac.core.errors import InputError


class Status:
    """Whatever goes wrong in a button or a job ends up here, in words."""

    def __init__(self) -> None:
        self.text, self.is_error = "", False
        self._job: asyncio.Future[None] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether a job is under way."""
        return self._job is not None and not self._job.done()

    def say(self, text: str, *, is_error: bool = False) -> None:
        """Replace the message."""
        self.text, self.is_error = text, is_error

    def fail(self, error: BaseException) -> None:
        """Show an error. One that is not the user's also goes to Kit's console in full."""
        if isinstance(error, InputError):
            self.say(str(error), is_error=True)
        else:
            carb.log_error("".join(traceback.format_exception(error)))
            self.say(f"{type(error).__name__}: {error}", is_error=True)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Show what the block raises."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def start(self, job: Callable[[], Awaitable[None]]) -> None:
        """Run `job` between frames, unless another is under way."""

        async def guarded() -> None:
            with self.catching():
                await job()

        if not self.is_busy:
            self._job = asyncio.ensure_future(guarded())

    def cancel(self) -> None:
        """Abandon the job. A thread that it waits for finishes alone, and touches nothing."""
        if self._job is not None:
            self._job.cancel()
