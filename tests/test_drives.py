import numpy as np
import pytest
from scipy.integrate import solve_ivp

from foresight_isaac.api import BaseObservation, Command, InputError
from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.planner import WallLimits
from foresight_isaac.control.drives import Motion, base_drive
from foresight_isaac.control.guard import Guarded, PlannerError
from foresight_isaac.core.robots import BaseCfg

ROBOT = BaseCfg(drive="differential")


class Fixed:
    def __init__(self, **fields):
        self.command = Command(**fields)

    def step(self, observation):
        return self.command


def guarded(**fields):
    return Guarded(Fixed(**fields), base_drive(ROBOT), WallLimits(BaseControlCfg(robot=ROBOT)))


def seen(**fields):
    rest = {"time": 0, "position": [0, 0], "velocity": [0, 0], "goal": [5, 0], "heading": 0.0}
    return BaseObservation(**rest | fields)


def test_a_differential_base_follows_the_unicycles_equations(rng):
    drive, times = base_drive(ROBOT), np.linspace(0, 2, 9)
    for _ in range(10):
        pose, (twist, control) = rng.normal(size=3), rng.uniform([-0.5, -2], [1.3, 2], (2, 2))
        ramp = np.abs((control - twist) / [ROBOT.max_accel, ROBOT.max_turn_accel]).max()

        def unicycle(time, state, twist=twist, control=control, ramp=ramp):
            speed, turn = twist + (control - twist) * min(time / ramp, 1)
            return speed * np.cos(state[2]), speed * np.sin(state[2]), turn

        exact = solve_ivp(unicycle, (0, 2), pose, t_eval=times, rtol=1e-9, atol=1e-9).y.T
        np.testing.assert_allclose(
            drive.poses(Motion(pose, twist), control, times), exact, atol=1e-4
        )


@pytest.mark.parametrize("bearing", [0.3, -1.5, 3.1])
def test_a_planner_that_gives_only_a_velocity_is_steered_onto_it(bearing):
    drive, motion = base_drive(ROBOT), Motion(np.zeros(3), np.zeros(2))
    wanted = np.array([np.cos(bearing), np.sin(bearing)])
    for _ in range(35):
        motion = drive.advance(motion, drive.control(motion, Command(velocity=wanted)), drive.tick)
        assert abs(motion.pose[2]) < abs(bearing) + 0.02
    np.testing.assert_allclose(drive.observed(motion)["velocity"], wanted, atol=0.01)


def test_the_command_holds_a_twist_within_the_limits():
    command = guarded(velocity=[0, 0], twist=[-9, 9]).step(seen(heading=np.pi / 2))
    assert command.twist.tolist() == [-ROBOT.max_reverse_speed, ROBOT.max_turn_rate]
    np.testing.assert_allclose(command.velocity, [0, -0.5], atol=1e-12)


def test_the_guard_lets_a_base_that_faces_a_wall_turn_away():
    command = guarded(velocity=[0, 0], twist=[1, 1]).step(seen(walls=[[0.32, -1, 0.32, 1]]))
    assert command.guarded
    assert command.twist.tolist() == [0, 1]


def test_a_missing_heading_and_a_bad_twist_are_refused():
    with pytest.raises(InputError, match="heading"):
        guarded(velocity=[1, 0]).step(seen(heading=None))
    with pytest.raises(PlannerError, match="twist"):
        guarded(velocity=[1, 0], twist=[np.nan, 0]).step(seen())
