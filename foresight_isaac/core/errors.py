"""Errors that a user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message is one line, and the command line exits with status 2."""


def unknown(what: str, name: object, choices: Iterable[str]) -> str:
    """Describe a mistyped name, with the nearest match and every valid choice."""
    choices = list(choices)
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return f"unknown {what} {name!r}{hint}; valid choices: {', '.join(choices)}"
