"""A bench as CSV, Markdown and JUnit XML. Whatever a name holds, it stays text."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from foresight_isaac.bench.gates import Check
from foresight_isaac.bench.report.page import page
from foresight_isaac.bench.store import REPORTS, Bench
from foresight_isaac.bench.summary import Row, flattened
from foresight_isaac.bench.tables import (
    Table,
    check_table,
    comparison_table,
    summary_table,
    verdict,
)
from foresight_isaac.core.files import atomic

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$!#@:]")
_MAX_MARKDOWN_ROWS = 500


def write_reports(folder: Path, bench: Bench, checks: Sequence[Check], source: Path) -> None:
    """Write `REPORTS`, with the replays of the bench's folder `source`."""
    contents = (
        page(bench, checks, source),
        markdown(bench, checks),
        to_csv(bench["summary"]),
        to_csv(bench["episodes"]),
        junit(checks),
    )
    for name, text in zip(REPORTS, contents, strict=True):
        with atomic(folder / name) as partial:
            partial.write_bytes(text.encode(errors="replace"))


def to_csv(rows: Sequence[Row]) -> str:
    """A column for each figure, and for each end of an interval."""
    records = [_record(row) for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(key for record in records for key in record))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def markdown(bench: Bench, checks: Sequence[Check]) -> str:
    """For a pull request or a CI job's summary."""
    parts = [
        f"## Foresight bench\n\n**{verdict(checks)}**, over {len(bench['episodes']):,} episodes.",
        _markdown_table(check_table([check for check in checks if check.status != "passed"])),
        _markdown_table(summary_table(bench["summary"])),
        _markdown_table(comparison_table(bench["comparisons"])),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def junit(checks: Sequence[Check]) -> str:
    """A test case for each check, so that it agrees with the exit status."""
    statuses = [check.status for check in checks]
    counts = {
        "tests": str(len(checks)),
        "failures": str(statuses.count("failed")),
        "errors": str(statuses.count("error")),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="foresight bench")
    for subject, rule, status, detail in checks:
        case = ElementTree.SubElement(suite, "testcase", classname=subject, name=rule)
        if status != "passed":
            tag = "error" if status == "error" else "failure"
            ElementTree.SubElement(case, tag, message=detail).text = detail
    ElementTree.indent(root)
    return _NOT_XML.sub("\ufffd", ElementTree.tostring(root, "unicode")) + "\n"


def _record(row: Row) -> Row:
    record = {}
    for key, value in flattened(row):
        if key.endswith("_95"):
            record[f"{key}_low"], record[f"{key}_high"] = value or (None, None)
        elif isinstance(value, str):
            # A spreadsheet would run the text as a formula.
            record[key] = "'" * value.lstrip().startswith(("=", "+", "-", "@")) + value
        elif not isinstance(value, list):
            record[key] = value
    return record


def _markdown_table(table: Table) -> str:
    headings, *rows = (
        [_MARKUP.sub(r"\\\g<0>", " ".join(cell.split())) for cell in row] for row in table
    )
    lines = [headings, ["---"] * len(headings), *rows[:_MAX_MARKDOWN_ROWS]]
    left = len(rows) - _MAX_MARKDOWN_ROWS
    text = "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""
    return text + (f"\n\n{left} more rows are in the report." if left > 0 else "")
