"""MoveIt's planning scenes and motion plan requests, as YAML, read into a reach scenario's keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.rotations import roll_pitch_yaw
from foresight_isaac.core.settings import SettingError
from foresight_isaac.geometry import panda

_ARM_JOINTS = panda.JOINTS[:7]
_SHAPES = {"1": "box", "2": "sphere", "3": "cylinder", "4": "cone"}
"""The constants of shape_msgs/SolidPrimitive."""
_POSE_GOALS = ("position_constraints", "orientation_constraints", "visibility_constraints")


class Document(NamedTuple):
    """A file's `text`, and the `name` that errors give it."""

    name: str
    text: str


class _Pose(NamedTuple):
    position: Array
    rotation: Rotation

    def then(self, child: "_Pose") -> "_Pose":
        position = self.position + self.rotation.apply(child.position)
        return _Pose(position, self.rotation * child.rotation)

    def inverse(self) -> "_Pose":
        return _Pose(-self.rotation.inv().apply(self.position), self.rotation.inv())


_ORIGIN = _Pose(np.zeros(3), Rotation.identity())


class _Node(NamedTuple):
    """A part of a message, and its key. As in ROS, a field that is left out is empty."""

    value: Any
    key: str = ""

    def field(self, name: str) -> "_Node":
        if not isinstance(self.value, dict | None):
            raise SettingError(self.key, "expected a mapping of a MoveIt message's fields")
        return _Node((self.value or {}).get(name), f"{self.key}.{name}".lstrip("."))

    def items(self) -> list["_Node"]:
        if not isinstance(self.value, list | None):
            raise SettingError(self.key, "expected a list")
        return [_Node(item, f"{self.key}[{i}]") for i, item in enumerate(self.value or [])]

    def text(self) -> str:
        if isinstance(self.value, dict | list):
            raise SettingError(self.key, "expected text")
        return "" if self.value is None else str(self.value)

    def number(self) -> float:
        try:
            number = float(self.text())  # YAML 1.1 reads 1e-05 as text.
        except ValueError:
            number = np.nan
        if not np.isfinite(number):
            raise SettingError(self.key, "expected a finite number")
        return number

    def numbers(self, *names: str) -> Array:
        """From a list in this order, or from a mapping with these names."""
        parts = list(map(self.field, names)) if isinstance(self.value, dict) else self.items()
        if len(parts) != len(names):
            raise SettingError(self.key, f"expected [{', '.join(names)}]")
        return np.array([part.number() for part in parts])

    def pose(self, position: str = "position", rotation: str = "orientation") -> _Pose:
        if self.value is None:
            return _ORIGIN
        xyzw = self.field(rotation).numbers(*"xyzw")
        # MoveIt takes an unset quaternion, which is all zeros, as no rotation.
        turn = Rotation.from_quat(xyzw) if np.linalg.norm(xyzw) > 1e-9 else Rotation.identity()
        return _Pose(self.field(position).numbers(*"xyz"), turn)

    def refuse(self, problem: str) -> None:
        """Unless it is empty."""
        if self.value:
            raise SettingError(self.key, problem)


def reach_table(scene: Document, request: Document) -> dict[str, Any]:
    """The keys of a reach scenario. Whatever would change the problem if left out is refused."""
    with _reading(scene) as message:
        if (model := message.field("robot_model_name").text()) not in ("", "panda"):
            raise SettingError("robot_model_name", f"only the panda is supported, not {model!r}")
        world = message.field("world")
        if world.value is None:
            raise SettingError("world", "missing; expected a MoveIt planning scene")
        octomap = world.field("octomap").field("octomap").field("data")
        octomap.refuse("octomaps are not supported; describe the scene with primitives")
        base, joints = _robot_state(message.field("robot_state"), _ORIGIN, {})
    with _reading(request) as message:
        base, joints = _robot_state(message.field("start_state"), base, joints)
        goal = _goal(message)
        robot = {"start": _arm_angles(joints, "start_state.joint_state"), "goal": goal}
    with _naming(scene):
        objects = world.field("collision_objects").items()
        obstacles = [solid for item in objects for solid in _solids(item, base)]
    return {"kind": "reach", "obstacles": obstacles, "robot": robot}


@contextmanager
def _naming(document: Document) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise InputError(f"{document.name}: {error}") from None


@contextmanager
def _reading(document: Document) -> Iterator[_Node]:
    try:
        # `ros2 topic echo` ends a message with the start of another document.
        message = next(yaml.load_all(document.text, yaml.CSafeLoader), None)
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"{document.name}: not valid YAML: {problem}") from None
    with _naming(document):
        yield _Node(message)


def _robot_state(
    state: _Node, base: _Pose, joints: dict[str, float]
) -> tuple[_Pose, dict[str, float]]:
    """The base's pose in the world, and the joints by name, once `state` has updated them."""
    state.field("attached_collision_objects").refuse(
        "attached objects are not supported; remove them, and declare each in robot.mounts"
    )
    names, angles = (state.field("joint_state").field(k).items() for k in ("name", "position"))
    if len(names) != len(angles):
        raise SettingError(f"{state.key}.joint_state", "needs one position for each name")
    for virtual in state.field("multi_dof_joint_state").field("transforms").items()[:1]:
        base = virtual.pose("translation", "rotation")
    return base, joints | {n.text(): a.number() for n, a in zip(names, angles, strict=True)}


def _goal(request: _Node) -> list[float]:
    """Of several goals, any of which would do, the first."""
    goals = request.field("goal_constraints").items()
    if not goals:
        raise SettingError("goal_constraints", "missing; expected a MoveIt motion plan request")
    for kind in _POSE_GOALS:
        goals[0].field(kind).refuse("pose goals are not supported; give joint_constraints")
    for kind in ("joint_constraints", *_POSE_GOALS):
        request.field("path_constraints").field(kind).refuse("path constraints are not supported")
    wanted = goals[0].field("joint_constraints")
    angles = {c.field("joint_name").text(): c.field("position").number() for c in wanted.items()}
    return _arm_angles(angles, wanted.key)


def _arm_angles(angles: dict[str, float], key: str) -> list[float]:
    if missing := [name for name in _ARM_JOINTS if name not in angles]:
        others = [name for name in angles if name not in panda.JOINTS]
        found = f", and has {others[0]!r}: only the panda is supported" if others else ""
        raise SettingError(key, f"lacks {missing[0]}{found}")
    return [angles[name] for name in _ARM_JOINTS]


def _solids(item: _Node, base: _Pose) -> Iterator[dict[str, Any]]:
    """The primitives of one collision object, in the arm's base frame."""
    name = item.field("id").text() or "obstacle"
    for kind in ("meshes", "planes"):
        item.field(kind).refuse(
            f"{kind} are not supported; describe {name!r} with boxes, cylinders and spheres"
        )
    operation, frame = item.field("operation"), item.field("header").field("frame_id")
    if operation.text().lower() not in ("", "0", "\0", "add"):
        raise SettingError(operation.key, "only ADD is supported; save the whole scene")
    if frame.text().lstrip("/") not in ("", "world", panda.LINKS[0]):
        raise SettingError(frame.key, f"expected world or {panda.LINKS[0]}, got {frame.text()!r}")
    parent = _ORIGIN if frame.text().endswith(panda.LINKS[0]) else base.inverse()
    parent = parent.then(item.field("pose").pose())
    primitives, poses = item.field("primitives").items(), item.field("primitive_poses").items()
    if len(primitives) != len(poses):
        raise SettingError(item.key, "needs one of primitive_poses for each of primitives")
    for primitive, pose in zip(primitives, poses, strict=True):
        position, rotation = parent.then(pose.pose())
        rpy = roll_pitch_yaw(rotation.as_matrix())
        yield {"name": name, **_shape(primitive), "position": position.tolist(), "rpy": list(rpy)}


def _shape(primitive: _Node) -> dict[str, Any]:
    kind, dimensions = primitive.field("type"), primitive.field("dimensions")
    match shape := _SHAPES.get(kind.text(), kind.text().lower()):
        case "box":
            size = dimensions.numbers(*"xyz")
        case "sphere":
            size = 2 * dimensions.numbers("radius").repeat(3)
        case "cylinder":
            height, radius = dimensions.numbers("height", "radius")
            size = np.array([2 * radius, 2 * radius, height])
        case _:
            raise SettingError(kind.key, f"expected a box, a cylinder or a sphere, got {shape!r}")
    if size.min() <= 0:
        raise SettingError(dimensions.key, "must all be positive")
    return {"shape": shape, "size": size.tolist()}
