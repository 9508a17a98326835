"""A text table as people save it: any separator and decimal mark, below any titles."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError

_SEPARATORS = ("\t", ";", "|", None, ",")
_HEAD_LINES, _BATCH_ROWS = 300, 50_000
_COMMENT = re.compile(r"(?:^|(?<=\s))#(?!N/A|[A-Z/0]+[!?])")  # But not a spreadsheet's error value.
_NUMBER = re.compile(r"[-+]?[.,]?\d([\d.,]*\d)?\.?(e[-+]?\d+)?", re.IGNORECASE)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}


class Sheet:
    """The rows of a table, and the lines above them.

    Attributes:
        width: Cells in a usual row.
        preamble: The titles, comments and header above the first row.
    """

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self._lines = unicodedata.normalize("NFKC", text).replace("−", "-").splitlines()
        head = dict(islice(self._content(0), _HEAD_LINES))
        splits = {mark: _numeric_rows(head, mark) for mark in _SEPARATORS}
        self._separator = max(_SEPARATORS, key=lambda mark: _fitness(splits[mark]))
        rows = splits[self._separator]
        if not rows:
            raise InputError(f"{path}: no rows of time, id, x and y")
        self.width = Counter(map(len, rows.values())).most_common(1)[0][0]
        self._start = next(
            index
            for index, cells in rows.items()
            if len(cells) == self.width or _count_numbers(cells) > len(cells) / 2
        )
        self.preamble = self._lines[: self._start]
        self._sample = [cells for cells in rows.values() if len(cells) == self.width]
        self._decimal = _decimal_mark(self._sample)

    @property
    def filled(self) -> list[int]:
        """The columns that are not blank throughout the first rows."""
        return [n for n in range(self.width) if any(cells[n].strip() for cells in self._sample)]

    def headings(self) -> Iterator[list[str]]:
        """Each way to read a line of the preamble as column names, from the last line up."""
        for line in reversed(self.preamble[-_HEAD_LINES:]):
            line = re.sub(r" +(?=[(\[])", "", line.lstrip("#% "))
            yield from (_split(line, mark) for mark in (self._separator, None, ","))

    def read(self, columns: Sequence[tuple[int, Callable[[str], float]]]) -> tuple[Array, Array]:
        """Values [rows, columns], and each row's line number.

        Each column comes with a parser for cells that are not numbers, which may raise ValueError.
        """
        rows, batches, numbers = self._rows([index for index, _ in columns]), [], []
        while batch := list(islice(rows, _BATCH_ROWS)):
            lines, *cells = zip(*batch, strict=True)
            pairs = zip(cells, columns, strict=True)
            values = [self._convert(column, lines, parse) for column, (_, parse) in pairs]
            batches.append(np.column_stack(values))
            numbers.append(np.array(lines))
        return np.concatenate(batches), np.concatenate(numbers)

    def refusal(self, line: int, problem: str) -> InputError:
        """An error that quotes the line with this number."""
        shown = self._lines[line - 1].strip()[:80]
        return InputError(f"{self.path}: line {line}: {problem}, in {shown!r}")

    def _content(self, start: int) -> Iterator[tuple[int, str]]:
        for index, line in enumerate(islice(self._lines, start, None), start):
            text = _COMMENT.split(line, maxsplit=1)[0] if "#" in line else line
            if text.strip(' \t,;|"`'):
                yield index, text

    def _rows(self, columns: list[int]) -> Iterator[tuple[int | str, ...]]:
        pick, width = itemgetter(*columns), self.width
        for index, text in self._content(self._start):
            cells = _split(text, self._separator)
            if len(cells) != width:
                # Where blanks separate the cells, there is no telling which one is missing.
                if self._separator is None or "".join(cells[width:]).strip():
                    raise self.refusal(index + 1, f"{len(cells)} cells where others have {width}")
                cells += [""] * (width - len(cells))
            yield index + 1, *pick(cells)

    def _convert(
        self, cells: Sequence[str], lines: Sequence[int], parse: Callable[[str], float]
    ) -> Array:
        # Most columns are plain numbers, and convert in one call.
        with suppress(ValueError):
            if self._decimal == ".":
                return np.array(cells, np.float64)
            if "." not in (joined := "\n".join(cells)):
                return np.array(joined.replace(",", ".").split("\n"), np.float64)
        values = dict.fromkeys(cells, np.nan)
        for cell in values:
            try:
                values[cell] = self._value(cell.strip(), parse)
            except ValueError as error:
                raise self.refusal(lines[cells.index(cell)], str(error)) from None
        return np.array([values[cell] for cell in cells])

    def _value(self, cell: str, parse: Callable[[str], float]) -> float:
        if cell.lower() in _MISSING:
            return np.nan
        if not _NUMBER.fullmatch(cell):
            return number(cell) if cell.startswith("#") else parse(cell)
        whole, _, fraction = cell.partition(self._decimal)
        if re.fullmatch(r"[-+]?(\d*|[1-9]\d{0,2}([.,]\d{3})+)", whole.lower().split("e")[0]):
            digits = whole.replace(",", "").replace(".", "")
            return number(f"{digits}.{fraction}" if fraction else digits)
        raise ValueError(f"{cell!r} is not a number with this file's decimal {self._decimal!r}")


def number(cell: str) -> float:
    """The parser for a column that holds nothing but numbers."""
    try:
        return float(cell)
    except ValueError:
        raise ValueError(f"{cell[:30]!r} is not a number") from None


def _split(line: str, separator: str | None) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    if separator is None:
        return [cell.strip('"') for cell in line.split()]
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)


def _numeric_rows(lines: dict[int, str], separator: str | None) -> dict[int, list[str]]:
    rows = {index: _split(line, separator) for index, line in lines.items()}
    return {n: cells for n, cells in rows.items() if len(cells) > 2 and _count_numbers(cells) > 1}


def _fitness(rows: dict[int, list[str]]) -> tuple[int, int]:
    """The right separator finds the most numbers, in rows of the fewest lengths."""
    return sum(map(_count_numbers, rows.values())), -len(set(map(len, rows.values())))


def _decimal_mark(rows: list[list[str]]) -> str:
    """A mark is decimal if it cannot be grouping thousands, as in 0,125 or 2.25.

    Failing that, 1,125 is a thousand and more if its column also holds the likes of 750.
    """
    columns = [
        [cell for cell in map(str.strip, column) if _NUMBER.fullmatch(cell)]
        for column in zip(*rows, strict=True)
    ]
    with_hundreds = [cells for cells in columns if any(re.fullmatch(r"-?\d{3}", c) for c in cells)]

    def evidence(mark: str) -> tuple[int, int]:
        grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d*)?")
        marked = [cell for cells in columns for cell in cells if mark in cell]
        groups = any(mark in "".join(cells) for cells in with_hundreds)
        return sum(not grouped.fullmatch(cell) for cell in marked), -1 if groups else len(marked)

    return max(".,", key=evidence)
