"""A simulated wrist RealSense. MuJoCo casts its rays, and librealsense records its frames."""

from dataclasses import replace

import cv2
import mujoco
import numpy as np
import pyrealsense2 as rs
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from foresight_isaac.control.arm.cell import ball
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda
from franka_bridge.calibration.captures import INDEX, Capture, View
from franka_bridge.calibration.declared import measured_place
from franka_bridge.calibration.poses import displaced, from_vector, hand_pose, rigid
from franka_bridge.calibration.records import HandEye, Lens, write_versioned

ROBOT, SERIAL = "panda@bench", "0123"
LENS = Lens(size=(848, 480), focal=(425, 425), centre=(421, 243))
HAND_FROM_CAMERA = from_vector(np.array([0.02, -0.03, np.pi / 2, 0.06, -0.02, 0.05]))
CAMERA_FROM_DEPTH = from_vector(np.array([0.003, -0.008, 0.01, 0.015, 0.0, 0.001]))
HAND_EYE = HandEye(
    robot_id=ROBOT,
    simulated=False,
    error_m=0.002,
    serial=SERIAL,
    hand_from_camera=HAND_FROM_CAMERA.tolist(),
)
SHELF_VIEWS = [
    ([0.30, 0.00, 0.48], [0.68, 0.0, 0.25]),
    ([0.42, -0.36, 0.47], [0.66, 0.0, 0.25]),
    ([0.42, 0.36, 0.47], [0.66, 0.0, 0.25]),
    ([0.47, -0.10, 0.50], [0.68, 0.12, 0.25]),
    ([0.47, 0.10, 0.50], [0.68, -0.12, 0.25]),
    ([0.22, 0.05, 0.42], [0.55, 0.0, 0.10]),
    ([0.28, 0.00, 0.76], [0.70, 0.0, 0.70]),
]
_FINGERS = [Solid(size=(0.018, 0.018, 0.05), position=(0, y, 0.087)) for y in (-0.05, 0.05)]


def looking(eye, target, roll=0.0):
    """The pose of a camera at `eye`."""
    forward = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
    right = np.cross(forward, [0, 0, 1]) / np.hypot(*forward[:2])
    upright = np.column_stack([right, np.cross(forward, right), forward])
    return rigid(upright @ Rotation.from_rotvec([0, 0, roll]).as_matrix(), eye)


def joints_for(base_from_hand):
    """Joints that come near a pose. Callers render from where they really lead."""

    def miss(joints):
        return np.append(hand_pose(joints) - base_from_hand, 1e-3 * (joints - panda.HOME))

    return least_squares(miss, panda.HOME, bounds=(-6, 6), max_nfev=40).x


def viewing_joints(eye, target, roll=0.0):
    return joints_for(looking(eye, target, roll) @ np.linalg.inv(HAND_FROM_CAMERA))


def contents(layout):
    return [*layout.solids, ball(layout.target, layout.scenario.object.radius)]


def true_depth(solids, joints):
    """Metres [H, W] to the solids or the gripper's fingers; zero where a ray meets nothing."""
    hand, spec = hand_pose(joints), mujoco.MjSpec()
    for solid in [*solids, *(displaced(finger, hand) for finger in _FINGERS)]:
        half = np.array(solid.size) / 2
        spec.worldbody.add_geom(
            type=getattr(mujoco.mjtGeom, f"mjGEOM_{solid.shape.upper()}"),
            size=half[[0, 2, 1]] if solid.shape == "cylinder" else half,
            pos=solid.position,
            quat=Rotation.from_euler("xyz", solid.rpy).as_quat(scalar_first=True),
        )
    model = spec.compile()
    data, pose = mujoco.MjData(model), hand @ HAND_FROM_CAMERA @ CAMERA_FROM_DEPTH
    mujoco.mj_forward(model, data)
    flat = (np.indices(LENS.size).T.reshape(-1, 2) - LENS.centre) / LENS.focal
    directions = np.column_stack([flat, np.ones(len(flat))]) @ pose[:3, :3].T
    hit, depth = np.zeros(len(flat), np.int32), np.zeros(len(flat))
    rays = pose[:3, 3].copy(), directions.ravel()
    mujoco.mj_multiRay(model, data, *rays, None, 1, -1, hit, depth, None, len(flat), 10.0)
    return depth.clip(min=0).reshape(LENS.size[::-1]).astype(np.float32)


def sensed(depth, rng, frames=5):
    """Frames in millimetres, with the faults of a stereo camera.

    A fixed ripple and fresh noise both grow with the square of the depth. Blots blank a tenth of
    the picture, each edge casts a shadow on one side, and its pixels fly between the surfaces.
    """

    def smooth(cell):
        coarse = rng.standard_normal(np.array(depth.shape) // cell, np.float32)
        return cv2.resize(coarse, LENS.size, interpolation=cv2.INTER_CUBIC)

    behind = cv2.dilate(depth, np.ones((2, 2)))
    flying = (behind - depth > 0.02) & (depth > 0)
    shadow = depth - np.roll(depth, -5, axis=1) > 0.05
    holes = (smooth(16) > 1.1) | shadow | (depth < 0.15)
    fixed = depth + flying * rng.random(depth.shape, np.float32) * (behind - depth)
    fixed += 0.004 * depth**2 * smooth(12)
    for _ in range(frames):
        noisy = fixed + (0.001 + 0.004 * depth**2) * rng.standard_normal(depth.shape, np.float32)
        dropped = holes | (rng.random(depth.shape, np.float32) < 0.03)
        yield np.rint(1000 * noisy * ~dropped).astype(np.uint16)


def record(path, depths, colour=None, colour_lens=LENS):
    """Write a recording of these depth frames, each with the same colour image."""
    colour = np.zeros((*colour_lens.size[::-1], 3), np.uint8) if colour is None else colour
    device = rs.software_device()
    sensors = device.add_sensor("Depth"), device.add_sensor("Color")
    sensors[0].add_read_only_option(rs.option.depth_units, 0.001)
    profiles = [
        sensors[0].add_video_stream(_stream(rs.stream.depth, rs.format.z16, 2, LENS)),
        sensors[1].add_video_stream(_stream(rs.stream.color, rs.format.rgb8, 3, colour_lens)),
    ]
    offset = rs.extrinsics()
    offset.rotation = CAMERA_FROM_DEPTH[:3, :3].T.ravel().tolist()
    offset.translation = CAMERA_FROM_DEPTH[:3, 3].tolist()
    profiles[0].register_extrinsics_to(profiles[1], offset)
    recorder = rs.recorder(str(path), device)
    for sensor, profile in zip(sensors, profiles, strict=True):
        sensor.open(profile)
        sensor.start(lambda frame: None)
    for number, depth in enumerate(depths):
        for sensor, profile, image in zip(sensors, profiles, (depth, colour), strict=True):
            frame = rs.software_video_frame()
            frame.pixels, frame.stride, frame.bpp = image, image.strides[0], image.strides[1]
            frame.timestamp, frame.frame_number = 1000 + number * 1000 / 30, number + 1
            frame.domain, frame.depth_units = rs.timestamp_domain.hardware_clock, 0.001
            frame.profile = profile.as_video_stream_profile()
            sensor.on_video_frame(frame)
    for sensor in sensors:
        sensor.stop()
        sensor.close()
    del recorder
    return path


def _stream(kind, pixel_format, pixel_bytes, lens):
    optics, stream = rs.intrinsics(), rs.video_stream()
    (optics.width, optics.height), optics.model = lens.size, rs.distortion.brown_conrady
    (optics.fx, optics.fy), (optics.ppx, optics.ppy) = lens.focal, lens.centre
    optics.coeffs = list(lens.distortion)
    stream.type, stream.fmt, stream.bpp, stream.uid = kind, pixel_format, pixel_bytes, pixel_bytes
    (stream.width, stream.height), stream.fps, stream.intrinsics = lens.size, 30, optics
    return stream


def scene_capture(folder, solids, rng, viewpoints=SHELF_VIEWS):
    """A capture with one recording for each view."""
    folder.mkdir(parents=True)
    views = []
    for number, viewpoint in enumerate(viewpoints, 1):
        joints = viewing_joints(*viewpoint)
        record(folder / f"{number}.db3", sensed(true_depth(solids, joints), rng))
        views.append(View(joints=joints, files=(f"{number}.db3",)))
    capture = Capture(kind="scene", robot_id=ROBOT, devices=(SERIAL,), views=views)
    write_versioned(folder / INDEX, capture)
    return folder


def misdeclared(layout, rng, metres=0.03, degrees=10):
    """A scenario with the shelf and each loose thing that far from the layout's, any way round."""

    def direction():
        return (vector := rng.standard_normal(3)) / np.linalg.norm(vector)

    def astray(solids):
        centre = np.mean([solid.position for solid in solids], axis=0)
        turn = Rotation.from_rotvec(np.radians(degrees) * direction()).as_matrix()
        motion = rigid(turn, centre - turn @ centre + metres * direction())
        return [displaced(solid, motion) for solid in solids]

    scenario = layout.scenario
    boards = astray(scenario.boards)
    place = measured_place(scenario, [scenario.table, *boards])
    return replace(
        scenario,
        boards=boards,
        place=replace(scenario.place, position=place),
        obstacles=[astray([solid])[0] for solid in layout.solids[1 + len(scenario.boards) :]],
        object=replace(scenario.object, position=layout.target + metres * direction()),
    )


def pose_errors(scene, layout):
    """The largest error of position in metres, and of angle in degrees, among all it measured."""
    metres, radians = [np.linalg.norm(scene.target - layout.target)], []
    for found, true in zip(scene.solids, layout.solids, strict=True):
        metres.append(np.linalg.norm(np.subtract(found.position, true.position)))
        turn = true.rotation.T @ found.rotation
        cosine = turn[2, 2] if true.shape == "cylinder" else (np.trace(turn) - 1) / 2
        radians.append(np.arccos(min(cosine, 1)))
    return max(metres), np.degrees(max(radians))
