import numpy as np
import pytest

from foresight_isaac.api import BaseControlCfg, BaseObservation, InputError, load_scenario
from foresight_isaac.core.files import SCENES
from foresight_isaac.scenario.catalogue import built_in

CORRIDOR = (SCENES / "corridor.toml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("max_speed", "max_sped", ["robot", "'max_sped'", "did you mean 'max_speed'", "max_accel"]),
        ('"orca"', '"orka"', ["crowd.model", "orca, social-force, srfm, replay"]),
        ('"crowd"', '"crod"', ["kind", "crowd", "shelf"]),
        ("max_speed = 1.3", "max_speed = nan", ["robot.max_speed", "finite", "0.05 to 5"]),
        ("max_speed = 1.3", 'max_speed = "1.3"', ["robot.max_speed", "number"]),
        ("[1, 2.25]", "[1, inf]", ["robot.start[1]", "finite"]),
        ("[1, 2.25]", "[1, 0.1]", ["robot.start", "inside walls[0]", "0.3 m"]),
        ("[1, 2.25]", "[1, 2, 3]", ["robot.start", "list of 2 numbers or a list of 4"]),
        ("goal = [23, 2.25]", "", ["robot.goal"]),
        ("count = 12", "count = 1e9", ["crowd.flows[0].count", "0 to 2000"]),
        ("count = 12", "count = true", ["crowd.flows[0].count", "whole number"]),
        ("[0.5, 1.0]", "[0.5, 7]", ["crowd.flows[0].compliance[1]", "0 to 1"]),
        ("[[crowd.flows]]", "[crowd.flows]", ["crowd.flows", "a list"]),
        ('"orca"', '"replay"', ["crowd.recording", "missing"]),
        ("timeout_s = 60", "timeout_s = 60,5", ["not valid TOML", "line 3"]),
    ],
)
def test_a_mistake_gets_one_line_with_the_file_the_key_and_the_choices(
    cli, tmp_path, old, new, words
):
    (tmp_path / "mine.toml").write_text(CORRIDOR.replace(old, new, 1))
    status, out, error = cli("run", "mine.toml")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert [word for word in ["mine.toml", *words] if word not in error] == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("run coridor", "did you mean 'corridor'"),
        ("run missing.toml", "no such file"),
        ("run corridor --planner linress", "did you mean 'linres'"),
        ("run shelf --planner linres", "tube-mppi"),
        ("run corridor --planner nowhere:Planner", "No module named"),
        ("run corridor --seed -1", "--seed"),
        ("run corridor --set mppi.rolouts=64", "did you mean 'rollouts'"),
        ("run corridor --set mppi.rollouts", "KEY=VALUE"),
        ("run corridor --set crowd.flows[3].count=1", "unknown index"),
        ("run corridor --planner mppi --set mppi.steps=40", "corridor.toml: mppi.steps"),
        ("run corridor --planner linres --set weights.linres=no.safetensors", "no.safetensors"),
        ("run corridor --video out.avi", ".gif, .mp4"),
        (
            "run shelf --set robot.start=[0,1.7,0,-1.5,0,1.5,0]",
            "robot.start: the arm starts inside",
        ),
        ("run shelf --set robot.start=[0,-45,0,-135,0,90,45]", "robot.start[1]: expected radians"),
        ("run shelf --set place.position=[0.65,0,0.7]", "place.position: nothing supports"),
        ("run shelf --set object.position=[0.71,0,0.2]", "inside 'cup'"),
        ("bench corridor --seeds 5:5 --out b", "A:B"),
        ("train linre --out w", "linres"),
    ],
)
def test_a_mistyped_command_gets_one_line(cli, command, words):
    status, out, error = cli(*command.split())
    assert (status, out) == (2, "")
    assert words in error.splitlines()[-1]
    assert "Traceback" not in error


@pytest.mark.parametrize("name", built_in())
def test_built_in_scenarios_have_varied_layouts(name):
    first, again, other = (
        repr(load_scenario(name).layout(seed)).split("roadmap")[0]
        + repr(getattr(load_scenario(name).layout(seed), "arrivals", ""))
        for seed in (0, 0, 1)
    )
    assert first == again != other


def test_a_scenario_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "w.toml").write_bytes(CORRIDOR.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_scenario(tmp_path / "w.toml").settings == load_scenario("corridor").settings


def test_the_python_interface_checks_its_input_too():
    with pytest.raises(InputError, match=r"robot\.max_speed"):
        BaseControlCfg(robot={"max_speed": -1})
    good = {"time": 0, "position": [0, 0], "velocity": [0, 0], "goal": [1, 0]}
    for bad in (
        {"people": [[np.nan, 0]]},
        {"goal": [1, 0, 0]},
        {"people": [[1, 1], [2, 2]], "ids": [3, 3]},
    ):
        with pytest.raises(InputError):
            BaseObservation(**good | bad)
