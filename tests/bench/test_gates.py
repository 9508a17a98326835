"""Gates and text reports, on stored benches that are edited to go wrong."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from foresight_isaac.bench.summary import compare, summarise
from foresight_isaac.bench.sweep import plan_sweep

RELEASED = Path(__file__).with_name("release-0.1.0.json")
"""From `bench corridor --planners blind --set robot.goal=[9,2.25] --seeds 0:2` in that release."""


@pytest.fixture
def bench(project):
    """Sixteen episodes, all made successes."""
    stored = json.loads((project / "serial" / "bench.json").read_text())
    for episode in stored["episodes"]:
        episode.update(outcome="success", hard_collisions=0)
    return stored


@pytest.fixture
def judge(cli, tmp_path):
    """Returns the exit status and the messages, after checking that junit.xml agrees with it."""

    def run(bench, *options, baseline=None):
        (tmp_path / "now.json").write_text(json.dumps(bench))
        (tmp_path / "before.json").write_text(json.dumps(baseline))
        against = ["--baseline", "before.json"] * (baseline is not None)
        status, _, error = cli("report", "now.json", *options, *against, "--out=r", "--force")
        if status != 2:
            junit = ElementTree.parse("r/junit.xml")
            errors, failures = (len(junit.findall(f".//{tag}")) for tag in ("error", "failure"))
            assert status == (3 if errors else 1 if failures else 0)
        return status, error

    return run


def edited(bench, **changes):
    """With changes to the first episode: hall, linres, seed 0."""
    return bench | {"episodes": [bench["episodes"][0] | changes, *bench["episodes"][1:]]}


@pytest.mark.parametrize(
    ("option", "status"),
    [
        ("--min=success_rate=0.75", 0),
        ("--min=success_rate=0.8", 1),
        ("--min=scenes/success_rate=0.8", 0),
        ("--min=scenes/linres/success_rate=0.9", 1),
        ("--min=walk/success_rate=1", 0),
        ("--min=lab.planner:Direct/success_rate=1", 0),
        ("--max=hard_collisions=0", 1),
        ("--max=hard_collisions=1", 0),
        ("--max=delayed_arrivals=1000", 0),
        ("--max=hand_contacts=0", 1),
        ("--min=sucess_rate=0", 1),
        ("--min=linress/success_rate=0", 2),
        ("--min=success_rate=90", 2),
        ("--max=contacts=nan", 2),
        ("--tolerance=0.1", 2),
    ],
)
def test_thresholds_set_the_exit_status(judge, bench, option, status):
    assert judge(edited(bench, outcome="collision", hard_collisions=1), option)[0] == status


def test_a_figure_that_could_not_be_measured_fails(judge, bench):
    for episode in bench["episodes"]:
        episode["outcome"] = "timeout"
    status, error = judge(bench, "--max=time_s=100")
    assert (status, "not measured" in error) == (1, True)


def test_errors_gaps_and_emptiness_fail_with_no_gate(judge, bench):
    assert judge(bench)[0] == 0
    assert judge(edited(bench, outcome="error"))[0] == 3
    assert "seed 0 is missing" in judge(bench | {"episodes": bench["episodes"][1:]})[1]
    assert judge(bench | {"episodes": []})[0] == 3
    assert judge({"format_version": 1, "episodes": [{"seed": 1}]})[0] == 2
    assert "newer Foresight" in judge(bench | {"format_version": 99})[1]


def test_a_bench_may_be_no_worse_than_its_baseline(judge, bench):
    worse = edited(bench, outcome="timeout")
    assert judge(bench, baseline=worse)[0] == judge(worse, baseline=worse)[0] == 0
    status, error = judge(worse, baseline=bench)
    assert (status, "worse on seeds 0" in error) == (1, True)
    assert judge(worse, "--tolerance=0.25", baseline=bench)[0] == 0
    assert judge(edited(worse, hard_collisions=1), baseline=worse)[0] == 1


def test_a_baseline_must_have_had_the_same_task(judge, bench):
    def changed(*keys):
        table = baseline = json.loads(json.dumps(bench))
        for key in keys[:-1]:
            table = table[key]
        table[keys[-1]] = "isaac"
        return judge(bench, baseline=baseline)[0]

    assert changed("provenance", "Foresight's source") == 0
    assert changed("provenance", "settings", "walk", "mppi", "rollouts") == 0
    assert changed("provenance", "settings", "walk", "weights", "linres") == 0
    assert changed("provenance", "settings", "walk", "robot", "max_speed") == 2
    assert changed("provenance", "settings", "walk", "crowd", "recording") == 2
    assert changed("sim") == 2
    for unfit in ({"seeds": [0, 3]}, {"episodes": bench["episodes"][1:]}, {"episodes": []}):
        assert "not comparable" in judge(bench, baseline=bench | unfit)[1]
    assert judge(bench, baseline=edited(bench, outcome="error"))[0] == 2


def test_the_goal_tolerance_of_an_arm_is_part_of_its_task():
    tuning = plan_sweep(["shelf"]).scenarios["shelf"].tuning
    assert ("mppi" in tuning, "goal_tolerance" in tuning) == (True, False)


def test_a_bench_of_the_first_release_is_reported_and_is_a_baseline(judge, cli):
    released = json.loads(RELEASED.read_text())
    assert judge(released)[0] == 0
    with Path("r/summary.csv").open() as file:
        (row,) = csv.DictReader(file)
    for key in ("successes", "contacts", "plan_ms"):
        assert float(row[key]) == released["summary"][0][key]
    assert judge(released | {"complete": False})[0] == 3
    command = "bench", "corridor", "--planners=blind", "--seeds=0:2", "--baseline", RELEASED
    assert "differs in --set" in cli(*command, "--out=b")[2]
    assert cli(*command, "--set=robot.goal=[9, 2.25]", "--tolerance=0.5", "--out=b")[0] == 0


def test_report_keeps_earlier_reports_and_needs_another_bench_as_baseline(cli, project):
    assert cli("report", project / "serial", "--out=r")[0] == 0
    assert "--force" in cli("report", project / "serial", "--out=r")[2]
    assert (
        "itself"
        in cli("report", project / "serial", "--baseline", project / "serial", "--out=s")[2]
    )


def test_summaries_add_counts_average_measures_and_pair_by_seed(bench):
    def episode(planner, seed, outcome, time_s, **details):
        fixed = {"planner": planner, "seed": seed, "outcome": outcome, "time_s": time_s}
        return bench["episodes"][0] | fixed | details

    episodes = [
        episode("a", 0, "success", 10.0, touches=2, jerk=1.0, sources=["rrt", "prior"]),
        episode("a", 1, "success", 20.0, touches=1, jerk=None, sources=["rrt"]),
        episode("a", 2, "timeout", 60.0, touches=0, jerk=2.0, sources=[]),
        episode("b", 2, "success", 5.0),
        episode("b", 1, "success", 17.0),
        episode("b", 0, "success", 9.0),
    ]
    row = summarise(episodes, {})[0]
    assert (row["successes"], row["timeouts"], row["time_s"]) == (2, 1, 15)
    assert {"touches": 3, "jerk": 1.5, "sources.rrt": 2}.items() <= row["details"].items()
    (paired,) = compare(episodes, {})
    assert [paired[key] for key in ("reference", "wins", "losses", "time_s")] == ["a", 1, 0, -2]
