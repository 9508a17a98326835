import numpy as np
import pytest

from foresight_isaac.core.errors import InputError
from foresight_isaac.recordings.table import read_recording

ROWS = [(10 * n, person, 0.45 * n + 0.125, person + 0.5) for n in range(6) for person in (1, 2)]


def table(separator="\t", rows=ROWS, point=".", end="\n"):
    return "".join(separator.join(str(v).replace(".", point) for v in row) + end for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        table(","),
        table(", "),
        table("   "),
        table(";", point=","),
        table(point=","),
        "\ufeff" + table(end="\r\n\r\n"),
        table(rows=ROWS[::-1] + ROWS[:1]),
        "Hall camera, north side\n\nFrame,ID,X,Y\n" + table(",") + ",,,\n",
        "Recorded in the hall\n" + table(" "),
        "x\ty\tid\tframe\n" + table(rows=[(x, y, person, frame) for frame, person, x, y in ROWS]),
        "# id frame x y\n" + table(rows=[(person, frame, x, y) for frame, person, x, y in ROWS]),
    ],
)
def test_a_recording_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    (tmp_path / "r.txt").write_bytes(text.encode())
    expected = [[[0.4 * n, 0.45 * n + 0.125, person + 0.5] for n in range(6)] for person in (1, 2)]
    np.testing.assert_allclose(read_recording(tmp_path / "r.txt").tracks, expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no rows"),
        ("n/a\t1\t0\t2\n" + table(), "line 1"),
        (table() + "60\t1\tnan\t2\n", "line 13"),
        (table() + "50\t1\t9\t9\n", "two places"),
        (table(rows=[(*row, 1.7, 0) for row in ROWS]), "--columns"),
        (table(rows=[(f // 10, p, x, y) for f, p, x, y in ROWS]), "fps"),
        (table(rows=[(f, p, 100 * x, 100 * y) for f, p, x, y in ROWS]), "unit"),
    ],
)
def test_a_doubtful_recording_is_refused_with_the_cause(tmp_path, text, words):
    (tmp_path / "r.txt").write_text(text)
    with pytest.raises(InputError, match=words):
        read_recording(tmp_path / "r.txt")
