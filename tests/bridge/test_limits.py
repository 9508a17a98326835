"""No sequence of commands gets past the limiter. What the arm did is measured from its poses."""

import numpy as np
import pytest
from hypothesis import given, settings, target
from hypothesis import strategies as st

from foresight_isaac.control.arm.limiter import HAND_GAP, HAND_SPEED, Limiter
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.geometry import panda
from franka_bridge.clock import TICK_S
from franka_bridge.simulated.ideal import IdealArm
from tests.bridge.doubles import ManualClock, hand_at

HOME = np.array(panda.HOME)
ROOMY = np.array([[-2.0] * 3, [2.0] * 3])
SUBSTEPS = 2

speeds = st.one_of(st.just(0.0), st.floats(-1.5, 1.5), st.sampled_from([-1e12, -3.0, 3.0, 1e12]))
# What is asked, for how many ticks, and how many periods then pass with no command at all.
bursts = st.tuples(st.tuples(*[speeds] * 7), st.integers(1, 30), st.sampled_from([0, 0, 0, 2, 9]))
sequences = st.lists(bursts, min_size=1, max_size=5)
thorough = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def drive(limiter, start, sequence, hands=lambda time: ()):
    """Poses [N, 7] twice a tick until the arm rests, and each pair of successive commands."""
    clock = ManualClock()
    arm, poses, steps, last = IdealArm(start, clock), [start], [], np.zeros(7)

    def wait(periods):
        for _ in range(periods * SUBSTEPS):
            clock.time += TICK_S / SUBSTEPS
            poses.append(arm.read().joints)

    for wanted, ticks, silence in sequence:
        for _ in range(ticks):
            room = limiter.hand_room(arm.joints, hands(clock.time))
            velocity = limiter.permit(arm.joints, last, np.array(wanted), room).velocity
            arm.send(velocity)
            steps.append((last, last := velocity))
            wait(1)
        if silence:
            wait(silence)
            arm.brake()  # As the loop does after a late tick.
            wait(1)
            last = arm.speeds
    wait(14)
    assert not arm.speeds.any()
    return np.array(poses), np.array(steps)


def surface(limiter, poses):
    """Points [N, 6 S, 3] fixed on the arm's spheres."""
    links = limiter._spheres[:, 4].astype(int)
    frames = np.array([panda.link_frames(pose) for pose in poses])[:, links, :, :3]
    centres = np.array([limiter.centres(pose) for pose in poses])
    offsets = frames.swapaxes(2, 3) * limiter.radii[:, None, None]
    points = centres[:, :, None] + np.concatenate([offsets, -offsets], axis=2)
    return points.reshape(len(poses), -1, 3)


def link_speeds(limiter, poses):
    moved = np.linalg.norm(np.diff(surface(limiter, poses), axis=0), axis=2).max(1)
    return moved * SUBSTEPS / TICK_S


@thorough
@given(
    model=st.sampled_from(["panda", "fr3"]),
    shares=st.tuples(*[st.one_of(st.floats(0.01, 0.99), st.sampled_from([0.01, 0.99]))] * 7),
    slack=st.sampled_from([0.006, 0.02, 0.08, 1.0]),
    sequence=sequences,
)
def test_no_commands_get_past_the_limits(model, shares, slack, sequence):
    limits, robot = panda.LIMITS[model], ArmCfg(model=model)
    start = limits.lower + np.array(shares) * (limits.upper - limits.lower)
    shape = Limiter(robot, ROOMY)
    centres, radii = shape.centres(start), shape.radii[:, None]
    box = np.array([(centres - radii).min(0) - slack, (centres + radii).max(0) + slack])

    poses, steps = drive(Limiter(robot, box), start, sequence)

    assert (limits.lower <= poses).all()
    assert (poses <= limits.upper).all()
    assert np.abs(steps).max() <= 1 + 1e-9
    assert np.abs(steps[:, 1] - steps[:, 0]).max() <= 5 * TICK_S + 1e-9
    assert target(link_speeds(shape, poses).max()) <= 0.25
    points = surface(shape, poses)
    assert (box[0] <= points).all()
    assert (points <= box[1]).all()


@thorough
@given(
    sequence=sequences,
    pace=st.floats(0.2, HAND_SPEED),
    age=st.floats(0, 0.15),
    lead=st.floats(0.5, 1.2),
)
def test_the_arm_is_at_rest_before_a_hand_reaches_it(sequence, pace, age, lead):
    limiter, aim = Limiter(ArmCfg(), ROOMY), panda.tool_point(HOME)

    def palm(time):
        return aim + np.array([0, max(lead - pace * time, 0.01), 0])

    poses, _ = drive(limiter, HOME, sequence, lambda time: [hand_at(palm(time - age), age=age)])

    for step in np.flatnonzero(np.abs(np.diff(poses, axis=0)).max(1) > 0):
        apart = np.linalg.norm(
            limiter.centres(poses[step]) - palm(step * TICK_S / SUBSTEPS), axis=1
        )
        assert (apart - limiter.radii).min() - 0.1 >= HAND_GAP


def test_the_limits_are_reached_rather_than_avoided_by_standing_still():
    limiter = Limiter(ArmCfg(), ROOMY)
    poses, _ = drive(limiter, HOME, [((9, 0, 0, 0, 0, 0, 0), 30, 0)])
    assert link_speeds(limiter, poses).max() > 0.22
    poses, _ = drive(limiter, HOME, [((0, 0, 0, 0, 0, 0, 9), 200, 0)])
    assert 0 < panda.UPPER[6] - poses[-1, 6] < 0.04


def test_speed_falls_with_distance_and_with_age():
    limiter, wanted = Limiter(ArmCfg(), ROOMY), (9, 0, 0, 0, 0, 0, 0)

    def top_speed(distance, age):
        hand = hand_at(panda.tool_point(HOME) - [0, distance, 0], age=age)
        return drive(limiter, HOME, [(wanted, 6, 0)], lambda _: [hand])[1][-1, 1, 0]

    by_distance = [top_speed(distance, 0.05) for distance in (1.5, 0.62, 0.55, 0.3)]
    assert by_distance == sorted(set(by_distance), reverse=True)
    assert by_distance[-1] == 0
    assert top_speed(0.62, 0.12) < by_distance[1]


@pytest.mark.parametrize(("direction", "moves"), [(1, False), (-1, True)])
def test_past_a_limit_the_arm_may_only_come_back(direction, moves):
    start = np.append(HOME[:6], panda.UPPER[6] + 0.001)
    poses, _ = drive(Limiter(ArmCfg(), ROOMY), start, [((0,) * 6 + (direction,), 10, 0)])
    assert (poses[-1, 6] != start[6]) == moves


def test_each_model_has_its_own_range():
    def lowest_wrist(model):
        sequence = [((0, 0, 0, 0, 0, -1, 0), 150, 0)]
        return drive(Limiter(ArmCfg(model=model), ROOMY), HOME, sequence)[0][-1, 5]

    assert lowest_wrist("panda") < 0.1
    assert 0.5445 < lowest_wrist("fr3") < 0.6
