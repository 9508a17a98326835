import json
import tomllib

import numpy as np
import pytest

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import read_json, read_toml
from foresight_isaac.geometry.planar import wall_distance
from foresight_isaac.recordings.table import read_recording, read_recordings

ROWS = [(10 * n, person, 0.45 * n + 0.125, person + 0.5) for n in range(6) for person in (1, 2)]
TRACKS = [[[0.4 * n, 0.45 * n + 0.125, person + 0.5] for n in range(6)] for person in (1, 2)]
UNIX_S = 1_730_000_000


def table(separator="\t", rows=ROWS, point=".", end="\n"):
    return "".join(separator.join(str(v).replace(".", point) for v in row) + end for row in rows)


def recast(header, row, separator=","):
    """`ROWS` under a header, each passed through `row(frame, person, x, y)`."""
    return header + "\n" + table(separator, [row(*cells) for cells in ROWS])


@pytest.fixture
def read(tmp_path):
    def run(text, **options):
        (tmp_path / "r.txt").write_bytes(text.encode())
        return read_recording(tmp_path / "r.txt", **options)

    return run


@pytest.mark.parametrize(
    "text",
    [
        table(","),
        table(", "),
        table("   "),
        table("\t\t"),
        table(";", point=","),
        table(point=","),
        "\ufeff" + table(end="\r\n\r\n"),
        table(rows=ROWS[::-1] + ROWS[:1]),
        table() + "60\t1\t\t\n70\t2\tNaN\tNaN\n",
        "Hall camera, north side\n\nFrame,ID,X,Y\n" + table(",") + ",,,\n",
        "Recorded in the hall, x and y\nRun 3 of 12 March\n" + table(" "),
        recast("x\ty\tid\tframe", lambda f, p, x, y: (x, y, p, f), "\t"),
        recast("# id frame x y", lambda f, p, x, y: (p, f, x, y), "\t"),
        recast("", lambda f, p, x, y: (p, f, x, y, 1.7), " "),
        recast("", lambda f, p, x, y: (f"{f:e}", p, x, 0, y, 1.1, 0, 0), "  "),
        recast(
            "# framerate: 2.5 fps\n# id frame x/cm y/cm z/cm",
            lambda f, p, x, y: (p, f // 10, 100 * x, 100 * y, 176),
            " ",
        ),
        recast(
            ",vel_x,pos_x,pos_y,track_id,t", lambda f, p, x, y: (f + p, 9, x, y, f"p{p}", f / 25)
        ),
        recast(
            '"time (ms)","person id","x [mm]","y [mm]"',
            lambda f, p, x, y: (40 * f, p, *(f'"{1000 * v:,.0f}"' for v in (x, y))),
        ),
        recast(
            "timestamp,id,x,y", lambda f, p, x, y: (f"2024-03-05 10:00:{f / 25:06.3f}", p, x, y)
        ),
        "".join(json.dumps({"track": dict(zip("fpxy", row, strict=True))}) + "\n" for row in ROWS)
        + '{"scene": {"fps": 2.5}}\n'
        + '{"track": {"f": 0, "p": 1, "x": 9, "y": 9, "prediction_number": 0}}',
    ],
)
def test_a_recording_as_people_save_it_reads_as_the_clean_one(read, text):
    np.testing.assert_allclose(read(text).tracks, TRACKS, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "words", "options"),
    [
        (recast("", lambda f, p, x, y: (f // 10, p, x, y)), "--fps", {"fps": 2.5}),
        (recast("t,id,x,y", lambda f, p, x, y: (40 * f, p, x, y)), "--fps", {"fps": 1000}),
        (recast("t,id,x,y", lambda f, p, x, y: (40 * f + 0.5, p, x, y)), "--fps", {"fps": 1000}),
        (recast("", lambda f, p, x, y: (f, p, 100 * x, 100 * y)), "--unit cm", {"unit": "cm"}),
        (
            recast("", lambda f, p, x, y: (f, p, 7, 8, x, y)),
            "--columns",
            {"columns": "frame,id,-,-,x,y"},
        ),
        (
            recast("f,id,x_est,x_raw,y", lambda f, p, x, y: (f, p, 0, x, y)),
            "each be x",
            {"columns": "f,id,-,x,y"},
        ),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(read, text, words, options):
    with pytest.raises(InputError, match=words):
        read(text)
    np.testing.assert_allclose(read(text, **options).tracks, TRACKS, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no rows"),
        ("n/a\t1\t0\t2\n" + table(), "line 1"),
        (table() + "60\t1\tnan\t2\n", "line 13"),
        (table() + "60\t#REF!\t3\t2\n", "line 13"),
        (table(",") + "60,1,2,8,1,5\n", "line 13: 6 cells"),
        (table() + "60\t1\t2,8\t1.5\n", "line 13.*decimal"),
        (table() + "50\t1\t9\t9\n", "two places"),
        ('{"track": {"f": 1}}', "line 1"),
    ],
)
def test_a_broken_recording_is_refused_with_the_cause(read, text, words):
    with pytest.raises(InputError, match=words):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        recast(
            "Frame_Number,Pedestrian_ID,X_Position,Y_Position,Robot_Presence,Robot_Type,X_Robot,Y_Robot",
            lambda f, p, x, y: (1000 * UNIX_S + 40 * f, p, x, y, int(f < 40), "Go1", f / 50, -1),
        ),
        "timestamp,robot_x,robot_y,robot_yaw_rad,x1,y1,x2,y2\n"
        + "".join(
            f"{10**9 * UNIX_S + 4 * 10**7 * f},{f'{f / 50},-1' if f < 40 else ','},0,"
            f"{x},1.5,{x},2.5\n"
            for f, _, x, _ in ROWS[::2]
        ),
        "frame,id,x,y\n"
        + table(",", [*ROWS, *((f, "Robot", f / 50, -1) for f in range(0, 40, 10))]),
    ],
)
def test_the_robot_is_read_for_as_long_as_it_is_there(read, text):
    recording = read(text)
    np.testing.assert_allclose(recording.tracks, TRACKS, atol=1e-6)
    found = recording.robot_at(np.array([0, 1.0, 1.5]))
    np.testing.assert_allclose(found, [[0, -1], [0.5, -1], [np.nan, np.nan]], atol=1e-6)


def test_a_long_absence_starts_a_new_track_and_a_timed_file_may_show_people_standing(read):
    recording = read("time,x,y\n0.0,1,1\n0.5,1,1\n1.0,1,1\n4.0,2,1\n4.5,2,1\n")
    assert [track[:, 0].tolist() for track in recording.tracks] == [[0, 0.5, 1], [4, 4.5]]


def test_a_folder_is_read_in_order_and_grouped_by_scene(tmp_path):
    (tmp_path / "b").mkdir()
    for name in ("b/scene7_a.CSV", "b/scene07_b.txt", "a.txt", "README.txt", "notes.md"):
        (tmp_path / name).write_text("words" if name[0] in "Rn" else table())
    scenes = [recording.scene for recording in read_recordings(tmp_path)]
    assert scenes == [f"{tmp_path.name}/a", "scene7", "scene7"]


def test_import_puts_walls_round_occupied_points_and_the_trip_between_them(cli, tmp_path):
    (tmp_path / "r.txt").write_text(table(rows=[(f, p, 100 * x, 100 * y) for f, p, x, y in ROWS]))
    points = [(x, y) for x in np.arange(-1, 4, 0.05) for y in (0.5, 3.5, 40)]
    (tmp_path / "w.json").write_text(json.dumps([{"x": x, "y": y} for x, y in points]))
    assert cli("import", "r.txt", "--unit", "cm", "--walls", "w.json", "--out", "s.toml")[0] == 0
    keys = tomllib.loads((tmp_path / "s.toml").read_text())
    walls = np.array(keys["walls"])
    assert keys["crowd"] == {"model": "replay", "recording": "r.txt", "unit": "cm"}
    assert len(walls) < 20
    assert all((wall_distance(x, y, walls) < 0.11) == (y < 40) for x, y in points[30:-30])
    assert all(wall_distance(*keys["robot"][end], walls) > 0.5 for end in ("start", "goal"))


@pytest.mark.parametrize(
    ("reader", "text", "words"),
    [
        (read_toml, "a = 1\nkind =\u00a0'crowd'", "line 2.*retype the no-break space"),
        (read_toml, "kind = “crowd”", "retype the left double quotation mark"),
        (read_json, '{\n"a": 1,5}', "line 2.*1,5"),
    ],
)
def test_a_syntax_error_quotes_the_line(tmp_path, reader, text, words):
    (tmp_path / "f").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=words):
        reader(tmp_path / "f", 1)


def test_three_real_formats_of_the_hotel_scene_agree(shared_data):
    text, obsmat, trajnet = (
        read_recording(shared_data / name).tracks
        for name in (
            "eth_ucy/biwi_hotel.txt",
            "formats/eth_hotel_obsmat.txt",
            "formats/trajnetpp_biwi_hotel.ndjson",
        )
    )
    text, obsmat, trajnet = map(np.concatenate, (text, obsmat, trajnet))
    np.testing.assert_allclose(obsmat, text, atol=0.11)  # They were calibrated apart.
    assert set(map(tuple, trajnet[:, 1:])) <= set(map(tuple, obsmat[:, 1:].round(2)))


@pytest.mark.parametrize(
    ("name", "people", "fps", "unit", "robot"),
    [
        ("formats/petrack_UNI_CORR_500_01.txt", 148, 25, "m", False),
        ("juelich_bidirectional/bi_corr_400_b_03.txt", 480, 25, "cm", False),
        ("peroi_sample/peroi_sample.csv", 1, 1e3, "m", True),
        ("navwareset/scene13_full_robot_and_participants.csv", 5, 1e9, "m", True),
    ],
)
def test_real_files_need_no_options(shared_data, name, people, fps, unit, robot):
    found = read_recording(shared_data / name)
    assert (len(found.tracks), found.fps, found.unit) == (people, fps, unit)
    assert bool(found.robot) == robot


def test_a_given_frame_rate_replaces_a_stated_one_that_is_near_it(tmp_path):
    path = tmp_path / "walk.txt"
    header = "# framerate: 2.5 fps\nframe,id,x,y"
    path.write_text(recast(header, lambda f, p, x, y: (f // 10, p, x, y)))
    assert (read_recording(path).fps, read_recording(path, 2.4).fps) == (2.5, 2.4)
