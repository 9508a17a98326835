"""The operator's terminal. Reading it never blocks, so the loop keeps watching meanwhile."""

import os
import select
from contextlib import suppress
from typing import Protocol

from foresight_isaac.cli.output import note


class Console(Protocol):
    """Somebody who can be asked."""

    def ask(self, question: str) -> None:
        """Put a question, and discard whatever was typed before it."""

    def answer(self) -> str | None:
        """A line that was typed since, in lower case."""


class Terminal:
    """Lines from a file descriptor. When it closes, the answer is to quit."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def ask(self, question: str) -> None:
        """Put a question, and discard whatever was typed before it."""
        while self._read():
            pass
        say(question)

    def answer(self) -> str | None:
        """A line that was typed since, in lower case."""
        line = self._read()
        return line if line is None else line.strip().lower() if line else "q"

    def _read(self) -> str | None:
        try:
            if not select.select([self._descriptor], [], [], 0)[0]:
                return None
            return os.read(self._descriptor, 1024).decode(errors="replace")
        except OSError:
            return ""


def say(text: str) -> None:
    """Tell the operator, unless the terminal has hung up."""
    with suppress(OSError):
        note(text)
