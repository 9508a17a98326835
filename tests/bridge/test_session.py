"""The operator's side, with the real controller on an ideal arm."""

import os
import pty
import signal
from contextlib import nullcontext
from unittest.mock import MagicMock

import numpy as np
import pytest
from PIL import Image

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.results import load_run
from foresight_isaac.geometry import panda
from foresight_isaac.scenario.loading import load_scenario
from franka_bridge import runner
from franka_bridge.calibration import Calibrated
from franka_bridge.console import Terminal
from franka_bridge.log import read_log
from franka_bridge.runner import WORKSPACE, RunCfg, conduct, warm_controller
from franka_bridge.session import HAND_CHECK_S
from tests.bridge.doubles import eventually, hand_at

FAR_HAND = {"hands": (hand_at([0.5, 2.0, 0.5]),)}


@pytest.fixture(scope="module")
def controller():
    return warm_controller(load_scenario("shelf"))


class Operator:
    """Takes steps in order: words that the question must hold, and the answer or what to do."""

    def __init__(self, steps):
        self.steps, self.reply = list(steps), None

    def ask(self, question):
        words, reply = self.steps.pop(0)
        assert words in question
        self.reply = reply() if callable(reply) else reply

    def answer(self):
        reply, self.reply = self.reply, None
        return reply


@pytest.fixture
def run(rig, layout, controller, tmp_path):
    def run(*steps, tracked=True, workspace=WORKSPACE):
        operator = Operator(steps)
        cfg = RunCfg(
            scenario=load_scenario("shelf"),
            folder=tmp_path,
            workspace=np.array(workspace),
            cameras=(lambda *_: cameras) if tracked else None,
            console=operator,
        )
        blind = type(rig)(rig.arm, rig.gripper, rig.clock)
        conduct(cfg, blind, layout, controller, {}, True, lambda _: {})
        assert not operator.steps
        return load_run(tmp_path)

    cameras = rig.vision
    return run


def when(rig, condition, action):
    """Do something once, in the first tick after the condition holds."""

    def tell(*_):
        if condition():
            del rig.vision.tell
            action()

    rig.vision.tell = tell


def showing(rig):
    return "Show a bare hand", lambda: setattr(rig.vision, "shown", FAR_HAND)


def test_nothing_moves_until_a_hand_was_seen_and_the_operator_agrees(run, rig, tmp_path):
    result, trace = run(
        ("Show a bare hand", "go"), showing(rig), ("`go`", ""), ("`go`", "y"), ("`go`", "q")
    )
    assert result["outcome"] == "aborted"
    assert not trace["driving"].any()
    assert len(Image.open(tmp_path / "preview.png").getcolors(1 << 24)) > 100


@pytest.mark.parametrize("change", ["time passes", "arm is guided"])
def test_a_confirmation_lapses(run, rig, change):
    def dawdle():
        rig.vision.shown = {}
        if change == "time passes":
            rig.clock.sleep_until(rig.clock.now() + HAND_CHECK_S)
        else:
            rig.arm.joints = rig.arm.joints + 0.05
        return "go"

    again = "Show a bare hand" if change == "time passes" else "`go`"
    _, trace = run(showing(rig), ("`go`", dawdle), (again, "q"))
    assert not trace["driving"].any()


def test_after_a_fault_the_object_is_kept_through_homing_and_then_placed(run, rig, layout):
    def carrying():
        return rig.gripper.holding and panda.tool_point(rig.arm.joints)[0] < 0.62

    def revive():
        rig.vision.running = True
        return "c"

    def at_home():
        assert np.abs(rig.arm.joints - layout.start).max() < 0.01
        assert rig.gripper.holding
        return "r"

    when(rig, carrying, lambda: setattr(rig.vision, "running", False))
    result, trace = run(
        showing(rig),
        ("`go`", "go"),
        ("clear", "r"),
        ("clear", "c"),  # Refused: the tracker is still dead.
        ("clear", revive),
        ("resume", "h"),
        ("`go`", "go"),
        ("resume", at_home),
        ("`go`", "go"),
    )
    assert result["outcome"] == "success"
    assert [fault["kind"] for fault in result["faults"]] == ["tracker"]
    assert result["reached"] is result["contacts"] is result["hand_contacts"] is None
    assert np.count_nonzero(np.diff(trace["robot"][:, 7])) == 2
    assert np.linalg.norm(trace["object"][-1] - layout.place) < 0.015
    assert trace["hands"].shape == (len(trace["t"]), 1, 7)
    assert not trace["command"][~trace["driving"]].any()


def test_the_operator_clears_a_lost_hand_and_sigterm_asks_nothing(run, rig):
    def reach_in():
        rig.vision.shown = {"hands": (hand_at([0.6, 0.5, 0.5], id=2),)}
        when(rig, lambda: rig.clock.now() > 1, lambda: setattr(rig.vision, "shown", {}))

    def gone():
        when(rig, rig_is_fast, lambda: os.kill(os.getpid(), signal.SIGTERM))
        return "c"

    def rig_is_fast():
        return np.abs(rig.arm.speeds).max() > 0.2

    when(rig, rig_is_fast, reach_in)
    result, trace = run(showing(rig), ("`go`", "go"), ("a hand was lost", gone))
    assert (result["outcome"], result["message"]) == ("aborted", "stopped by SIGTERM")
    assert not trace["speeds"][-1].any()
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_the_scene_is_learnt_empty_before_a_hand_is_asked_for(run, rig):
    rig.vision.shown = {"unexplained": True}
    step_back = "Stand clear", lambda: setattr(rig.vision, "shown", {})
    assert run(step_back, showing(rig), ("`go`", "q"))[0]["outcome"] == "aborted"


def test_a_new_plan_is_confirmed_again(run, rig, controller):
    def drop_the_plan():
        controller.planner._transits = {}

    when(rig, lambda: np.abs(rig.arm.speeds).max() > 0.2, drop_the_plan)
    _, trace = run(showing(rig), ("`go`", "go"), ("`go`", "q"))
    assert trace["driving"].any()
    assert not trace["speeds"][-1].any()


def test_an_arm_that_stays_stuck_is_a_fault_however_often_it_is_confirmed(run, rig, monkeypatch):
    monkeypatch.setattr(rig.arm, "send", lambda velocity: None)
    result, _ = run(*4 * [("`go`", "go")], ("clear", "q"), tracked=False)
    assert [fault["kind"] for fault in result["faults"]] == ["controller"]
    assert "stuck" in result["message"]


def test_fingers_that_failed_to_open_are_opened_on_resuming(run, rig):
    device = rig.gripper._device

    def jammed(speed):
        del device.open
        return False

    device.open = jammed
    result, _ = run(("`go`", "go"), ("clear", "c"), ("resume", "r"), ("`go`", "go"), tracked=False)
    assert (result["outcome"], device.width) == ("success", panda.OPEN_WIDTH)


def test_a_stall_in_sending_is_a_late_fault(run, rig, monkeypatch):
    send = rig.arm.send

    def stalling(velocity):
        send(velocity)
        if np.abs(rig.arm.speeds).max() > 0.2:
            rig.clock.sleep_until(rig.clock.now() + 0.07)

    monkeypatch.setattr(rig.arm, "send", stalling)
    result, _ = run(showing(rig), ("`go`", "go"), ("clear", "q"))
    assert [fault["kind"] for fault in result["faults"]] == ["late"]


def test_a_squashed_object_is_still_carried_home(run, rig, layout):
    def carrying():
        return rig.gripper.holding and panda.tool_point(rig.arm.joints)[0] < 0.62

    def squash():
        rig.gripper._device.width = 0.041
        eventually(lambda: rig.gripper.width == 0.041)
        signal.raise_signal(signal.SIGINT)

    when(rig, carrying, squash)
    steps = ("clear", "c"), ("resume", "h"), ("`go`", "go"), ("resume", "q")
    _, trace = run(showing(rig), ("`go`", "go"), *steps)
    np.testing.assert_allclose(trace["robot"][-1], [*layout.start, 0.041], atol=0.01)


def test_declaring_that_nobody_reaches_in_skips_only_the_hand_check(run):
    assert run(("`go`", "q"), tracked=False)[0]["outcome"] == "aborted"


def test_a_plan_that_leaves_the_workspace_is_not_started(run):
    result, trace = run(("resume", "q"), workspace=[[-0.5, -0.7, 0], [0.6, 0.7, 1.2]])
    assert result["outcome"] == "unreachable"
    assert "--workspace" in result["message"]
    assert not trace["driving"].any()


def test_a_second_ctrl_c_ends_a_controller_that_hangs(run, rig, controller, monkeypatch):
    def hang(observation):
        for _ in range(2):
            signal.raise_signal(signal.SIGINT)
        pytest.fail("the step was not interrupted")

    when(rig, lambda: rig.arm.speeds.any(), lambda: monkeypatch.setattr(controller, "step", hang))
    result, trace = run(showing(rig), ("`go`", "go"))
    assert result["outcome"] == "aborted"
    assert trace["command"].any()
    assert not rig.arm._command.any()


@pytest.fixture
def on_robot(rig, layout, controller, tmp_path, monkeypatch):
    """`run_on_robot` with its devices and its calibration replaced; returns the margins used."""
    measured, margins = Calibrated(layout, 0.004, {"error_m": 0.004}), []

    def build(_, settings):
        margins.append(settings.guard.margin)
        return controller

    monkeypatch.setattr(runner, "make_controller", build)
    monkeypatch.setattr(runner, "connect", lambda *_, realtime: nullcontext(realtime and rig))
    monkeypatch.setattr(runner, "load_calibrated", lambda *_, simulated: simulated or measured)
    monkeypatch.setattr(runner, "recheck", MagicMock())

    def run(*steps):
        scenario = load_scenario("shelf", {"robot.model": "fr3"})
        cfg = RunCfg(scenario=scenario, folder=tmp_path / "run", console=Operator(steps))
        runner.run_on_robot(cfg, "nowhere", tmp_path)
        return margins

    return run


def test_a_real_run_widens_its_margins_and_logs_its_calibration(on_robot, rig, tmp_path):
    rig.vision.shown = FAR_HAND
    assert on_robot(("`go`", "q")) == [pytest.approx(0.007)]
    setup = read_log(tmp_path / "run")[0]
    assert (setup["calibration"], setup["robot"]) == ({"error_m": 0.004}, "fr3@nowhere")


@pytest.mark.parametrize("words", ["holding", "moved"])
def test_a_real_run_is_refused_with_full_fingers_or_a_changed_scene(on_robot, rig, tmp_path, words):
    rig.gripper.found_holding = words == "holding"
    runner.recheck.side_effect = InputError("a box has moved")
    with pytest.raises(InputError, match=words):
        on_robot()
    assert not (tmp_path / "run").exists()


def test_what_was_typed_ahead_confirms_nothing():
    keyboard, descriptor = pty.openpty()
    terminal, answers = Terminal(descriptor), []
    os.write(keyboard, b"go\n")
    os.read(keyboard, 100)  # Its echo: the line has arrived.
    terminal.ask("Move?")
    assert terminal.answer() is None
    os.write(keyboard, b" R \n")
    eventually(lambda: answers.append(terminal.answer()) or answers[-1])
    os.close(keyboard)
    assert (answers[-1], terminal.answer()) == ("r", "q")
    os.close(descriptor)
