"""`foresight import` on MoveIt's scenes and requests."""

import copy
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from foresight_isaac.geometry import panda
from foresight_isaac.recordings.moveit import reach_table
from foresight_isaac.recordings.moveit_sets import read_problems
from foresight_isaac.scenario.loading import load_scenario

TILT = Rotation.from_rotvec([0.3, -0.5, 0.9])
GOAL = [0.5, *panda.HOME[1:]]
CAN = {
    "id": "can",
    "primitives": [{"type": "cylinder", "dimensions": [0.3, 0.04]}],
    "primitive_poses": [{"position": [0.8, 0.1, 0.2], "orientation": TILT.as_quat().tolist()}],
}
PROBLEM = {
    "scene": {"robot_model_name": "panda", "world": {"collision_objects": [CAN]}},
    "request": {
        "start_state": {"joint_state": {"name": [*panda.JOINTS[:7]], "position": [*panda.HOME]}},
        "goal_constraints": [
            {
                "joint_constraints": [
                    {"joint_name": name, "position": angle}
                    for name, angle in reversed([*zip(panda.JOINTS, GOAL, strict=False)])
                ]
            }
        ],
    },
}
OBJECT, JOINT_GOAL = "scene.world.collision_objects.0", "request.goal_constraints.0"
IMPORT = ("import", "scene1.yaml", "--request", "request1.yaml", "--out", "x.toml")


def write(changes, stem="1"):
    problem = copy.deepcopy(PROBLEM)
    for key, value in changes.items():
        *parents, last = (int(part) if part.isdecimal() else part for part in key.split("."))
        holder = problem
        for part in parents:
            holder = holder[part]
        holder[last] = value
    for name, message in problem.items():
        Path(f"{name}{stem}.yaml").write_text(yaml.safe_dump(message))


def test_shapes_quaternions_and_joints_keep_their_meaning(cli):
    write({})
    assert cli(*IMPORT)[0] == 0
    layout = load_scenario("x.toml").layout(0)
    assert (layout.goal.tolist(), layout.scenario.robot.mounts) == (GOAL, ())
    points = TILT.apply([[0, 0, 0.25], [0.1, 0, 0]]) + np.array([0.8, 0.1, 0.2])
    assert layout.solids[0].distance(points) == pytest.approx([0.1, 0.06])


def test_ros_2_spelling_an_objects_pose_and_a_moved_base_are_followed(cli):
    def pose(position, rotation, keys=("position", "orientation")):
        parts = (map(float, position), rotation.as_quat().tolist())
        return {
            k: dict(zip("xyzw", part, strict=False)) for k, part in zip(keys, parts, strict=True)
        }

    base = Rotation.from_euler("z", 1.0)
    ball = {
        "header": {"frame_id": "world"},
        "pose": pose([2, 0, 1], TILT),
        "primitives": [{"type": 2, "dimensions": ["5e-02"]}],
        "primitive_poses": [pose([0, 0.3, 0], Rotation.identity())],
    }
    moved = {"transforms": [pose([0.5, 0.2, 0], base, ("translation", "rotation"))]}
    write({OBJECT: ball, "request.start_state.multi_dof_joint_state": moved})
    assert cli(*IMPORT)[0] == 0
    (solid,) = load_scenario("x.toml").layout(0).solids
    in_world = base.apply(solid.position) + np.array([0.5, 0.2, 0])
    assert in_world == pytest.approx(TILT.apply([0, 0.3, 0]) + np.array([2, 0, 1]))
    assert (solid.shape, solid.size) == ("sphere", (0.1, 0.1, 0.1))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        (f"{OBJECT}.meshes", [{"vertices": []}], "meshes are not supported; describe 'can'"),
        (f"{OBJECT}.primitives.0.type", 4, "got 'cone'"),
        (f"{OBJECT}.primitives.0.dimensions", [0.1], "expected [height, radius]"),
        (f"{OBJECT}.primitive_poses.0.position", [0, "a", 0], "position[1]: expected a finite"),
        (f"{OBJECT}.header", {"frame_id": "camera"}, "got 'camera'"),
        (f"{OBJECT}.primitive_poses.0.position", [0.3, 0, 0.6], "robot.start: the arm is"),
        ("scene.robot_model_name", "ur5", "only the panda is supported"),
        ("scene", PROBLEM["request"], "expected a MoveIt planning scene"),
        ("scene", [1, 2], "expected a mapping"),
        (f"{JOINT_GOAL}.position_constraints", [{"link_name": "hand"}], "pose goals are not"),
        (f"{JOINT_GOAL}.joint_constraints.0.joint_name", "wrist_3", "lacks panda_joint7"),
        (f"{JOINT_GOAL}.joint_constraints.0.position", 3.2, "robot.goal[6]: expected radians"),
        ("request.start_state.attached_collision_objects", [{"link_name": "a"}], "attached"),
    ],
)
def test_what_cannot_be_honoured_is_one_line_and_writes_nothing(cli, key, value, message):
    write({key: value})
    status, out, error = cli(*IMPORT)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert not Path("x.toml").exists()


def test_a_set_lists_the_problems_that_it_refuses(cli):
    write({}, "01")
    write({f"{JOINT_GOAL}.joint_constraints.0.position": 3.2}, "02")
    with tarfile.open("set.tar.gz", "w:gz") as archive:
        for path in Path().glob("*.yaml"):
            archive.add(path, f"problems/cage/{path}")
    status, out, _ = cli("import", "set.tar.gz", "--out", "set", "--json")
    (refused,) = json.loads(out)["refused"]
    assert (status, [path.name for path in Path("set").iterdir()]) == (0, ["cage-01.toml"])
    assert refused.startswith("problems/cage/request02.yaml: robot.goal[6]")
    assert "add --request" in cli("import", "scene01.yaml", "--out", "x.toml")[2]


def test_motion_bench_makers_problems_are_read(shared_data):
    problems = read_problems(shared_data / "mbm_panda" / "problems.tar.bz2")
    assert len(problems) == 400
    can = reach_table(*problems["bookshelf_small_panda-0001"])["obstacles"][0]
    assert (can["name"], can["size"]) == ("Can1", [0.06, 0.06, 0.14])
    assert can["rpy"] == pytest.approx([0, 0, 2 * np.arcsin(-0.5233762)], abs=1e-6)
