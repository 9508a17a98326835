"""What passes between a controller and the world. Metres, seconds and radians."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from foresight_isaac.core.arrays import Array, checked
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.solids import Solid
from foresight_isaac.core.tubes import Tubes

Message = TypeVar("Message")


def amended(message: Message, **changes: object) -> Message:
    """`dataclasses.replace` without its checks, which take a large share of a tick."""
    clone = object.__new__(type(message))
    vars(clone).update(vars(message), **changes)
    return clone


def _check_fields(message: object, **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        object.__setattr__(message, name, checked(name, getattr(message, name), *shape))


@dataclass(frozen=True, kw_only=True)
class BaseObservation:
    """What a mobile base senses, in the world frame. Lists are accepted for arrays.

    Attributes:
        time: Seconds on any clock that only moves forward.
        position: [2].
        velocity: [2].
        goal: [2].
        people: [N, 2] positions of the people detected now.
        ids: [N] integers that stay with each person. By default, their row numbers.
        walls: [W, 4] segments x0, y0, x1, y1.
        person_radius: The same for everyone.
        heading: Of a differential base, anticlockwise from x. A holonomic base needs none.
        turn_rate: Of a differential base.
    """

    time: float
    position: Array
    velocity: Array
    goal: Array
    people: Array = field(default_factory=lambda: np.empty((0, 2)))
    ids: Array = field(default_factory=lambda: np.empty(0, np.int64))
    walls: Array = field(default_factory=lambda: np.empty((0, 4)))
    person_radius: float = 0.25
    heading: float | None = None
    turn_rate: float = 0.0

    def __post_init__(self) -> None:
        checked("time and person_radius", [self.time, self.person_radius], 2)
        checked("heading and turn_rate", [self.heading or 0.0, self.turn_rate], 2)
        _check_fields(self, position=(2,), velocity=(2,), goal=(2,), people=(-1, 2), walls=(-1, 4))
        if self.person_radius <= 0:
            raise InputError(f"person_radius must be positive, not {self.person_radius}")
        ids = np.array(self.ids) if np.size(self.ids) else np.arange(len(self.people))
        distinct = ids.shape == (len(self.people),) and len(set(ids.tolist())) == len(ids)
        if not distinct or ids.dtype.kind not in "iu":
            raise InputError("ids must hold one distinct integer for each row of people")
        object.__setattr__(self, "ids", ids.astype(np.int64))


@dataclass(frozen=True, kw_only=True)
class Hand:
    """A person's hand and forearm, as a capsule in the arm's base frame.

    Attributes:
        id: Stays with the hand while it is tracked.
        palm: [3] centre of the palm.
        elbow: [3] far end of the forearm.
        covariance: [3, 3] of the palm's position.
        age: Seconds since the images that it was last seen in were taken.
        radius: Of the capsule.
    """

    id: int
    palm: Array
    elbow: Array
    covariance: Array
    age: float = 0.0
    radius: float = 0.1

    def __post_init__(self) -> None:
        checked("age and radius", [self.age, self.radius], 2)
        _check_fields(self, palm=(3,), elbow=(3,), covariance=(3, 3))


@dataclass(frozen=True)
class Sight:
    """What one pair of images shows. It remembers no hand: one that is missing may be hidden.

    Attributes:
        captured: When the older image was taken; on the bridge, by `time.monotonic()`.
        hands: Those triangulated in these very images.
        one_view: A hand that may be in the workspace shows in only one of them.
        unexplained: Something in the workspace is not the scene, the arm or a tracked hand.
        fault: Why the cameras cannot be trusted, such as a bumped webcam; empty if they can.
    """

    captured: float
    hands: tuple[Hand, ...] = ()
    one_view: bool = False
    unexplained: bool = False
    fault: str = ""


_RADII = 0.005, 0.035
"""Outside these, closed or open fingers would pass for a grasp."""


class Errand(NamedTuple):
    """A ball of `radius` to move from `target` [3] to `place` [3]."""

    target: Array
    radius: float
    place: Array


@dataclass(frozen=True, kw_only=True)
class ArmObservation:
    """What the arm senses, in its base frame. Give either `goal`, or the object and its place.

    Attributes:
        time: Seconds on any clock that only moves forward.
        position: [7] joint angles.
        velocity: [7] joint speeds.
        gripper_width: Distance between the fingers.
        obstacles: The calibrated scene. A change makes the controller plan again.
        target: [3] centre of the ball-shaped object, as located before the grasp.
        target_radius: Its radius, from 5 to 35 mm.
        place: [3] where its centre should come to rest.
        goal: [7] joint angles to reach, when there is no object to move.
        hands: People's hands, to keep clear of.
        held_back: True while something else slows the arm or the gripper, so it is not stuck.
    """

    time: float
    position: Array
    velocity: Array
    gripper_width: float
    obstacles: tuple[Solid, ...]
    target: Array | None = None
    target_radius: float = 0.0
    place: Array | None = None
    goal: Array | None = None
    hands: tuple[Hand, ...] = ()
    held_back: bool = False

    def __post_init__(self) -> None:
        scalars = [self.time, self.gripper_width, self.target_radius]
        checked("time, gripper_width and target_radius", scalars, 3)
        _check_fields(self, position=(7,), velocity=(7,))
        described = (self.target is not None, self.target_radius > 0, self.place is not None)
        if self.goal is None and all(described):
            _check_fields(self, target=(3,), place=(3,))
            if not _RADII[0] <= self.target_radius <= _RADII[1]:
                raise InputError("target_radius must be from {} to {} m".format(*_RADII))
        elif self.goal is not None and not any(described):
            _check_fields(self, goal=(7,))
        else:
            raise InputError("give either goal, or target, a positive target_radius and place")
        object.__setattr__(self, "obstacles", tuple(self.obstacles))
        object.__setattr__(self, "hands", tuple(self.hands))
        if len({hand.id for hand in self.hands}) < len(self.hands):
            raise InputError("each of the hands needs its own id")

    @property
    def errand(self) -> Errand:
        """The object and its place, for code that has no use for a `goal`."""
        if self.target is None or self.place is None:
            raise InputError("this needs an object to move, but the observation has a goal")
        return Errand(self.target, self.target_radius, self.place)


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """Optimality conditions of a QP, evaluated from its matrices. Zero is perfect.

    Attributes:
        violation: Largest constraint violation, in the row's unit (metres for clearances).
        stationarity: Largest entry of the Lagrangian's gradient.
        complementarity: Largest product of a multiplier and the slack of its bound.
    """

    violation: float
    stationarity: float
    complementarity: float

    @property
    def feasible(self) -> bool:
        """Whether the plan meets every constraint."""
        return self.violation <= 1e-5

    @property
    def optimal(self) -> bool:
        """Whether it is also the best plan that does."""
        return self.feasible and max(self.stationarity, self.complementarity) <= 1e-4


PathSource = Literal["learned", "repaired", "geometric"]
"""The prior's path as it was decoded, that path moved clear of obstacles, or a search's."""


@dataclass(frozen=True, kw_only=True)
class Command:
    """What to do until the next tick, and the reasons, for drawing and debugging.

    Attributes:
        velocity: [2] in the world frame for a base, or [7] joint speeds.
        twist: [2] forward speed and turn rate: what to send to a differential base. A planner
            that gives none is steered towards its `velocity`, and the guard fills this in.
        grip: Whether the gripper should be closed.
        status: `finished` once the arm has done its task, `unreachable` if no way was found,
            and `failed` if it went wrong on the way. `note` then says why.
        feasible: False when this plan is not known to be safe, and is only the best that was found.
        guarded: True when the guard replaced the planner's velocity.
        plan: [H, 2 or 7] planned positions.
        rollouts: [R, H, 2 or 7] positions along the cheapest sampled rollouts.
        tubes: Forecasts of people given the plan, or the arm's reference and its tube.
        hand_tubes: Forecasts of the palms.
        costs: The plan's cost, term by term.
        certificate: For QP planners.
        path_sources: For the arm, where each path that it has begun since `reset` came from.
        note: A few words on what the planner is doing.
    """

    velocity: Array
    twist: Array | None = None
    grip: bool = False
    status: Literal["running", "finished", "unreachable", "failed"] = "running"
    feasible: bool = True
    guarded: bool = False
    plan: Array | None = None
    rollouts: Array | None = None
    tubes: Tubes | None = None
    hand_tubes: Tubes | None = None
    costs: dict[str, float] = field(default_factory=dict)
    certificate: Certificate | None = None
    path_sources: tuple[PathSource, ...] = ()
    note: str = ""


Observed_contra = TypeVar("Observed_contra", contravariant=True)


class Controller(Protocol[Observed_contra]):
    """Anything that turns observations into commands."""

    def reset(self, seed: int = 0) -> None:
        """Forget the past. The same seed and observations then give the same commands."""

    def step(self, observation: Observed_contra) -> Command:
        """Decide one tick."""
