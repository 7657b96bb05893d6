"""The files are read by outside libraries, and posed by forward kinematics written here."""

from dataclasses import replace

import numpy as np
import pygltflib
import pytest
from bvh import Bvh
from scipy.spatial.transform import Rotation

from mmhandlift.kinematics.fitter import SETTLED_AFTER
from mmhandlift.kinematics.mesh import load_mesh
from mmhandlift.kinematics.motion import Motion
from mmhandlift.skeleton import JOINT_NAMES, MIDDLE_MCP

TO_CAMERA = np.array([1, -1, -1])


def record(frames, fps=30, times_s=None):
    motion = Motion(fps)
    for index, reports in enumerate(frames):
        motion.add(index / 30 if times_s is None else times_s[index], reports)
    return motion


def dance(stage, is_right=True, track_id=0, count=SETTLED_AFTER + 3, **options):
    hands = [
        stage.sighting(stage.pose(is_right), (5 * index, 0, 500), 1, track_id=track_id)
        for index in range(count)
    ]
    return stage.film(hands, **options)


def as_joints(places, side):
    joints = np.array([places[f'{side}_{name}'] for name in ('wrist', *JOINT_NAMES[1:])])
    joints[0] = (joints[0] + joints[MIDDLE_MCP]) / 2
    return joints * TO_CAMERA


def true_joints(report):
    return np.add(report.fields['keypoints_3d'], report.place_mm)


def play_bvh(text, frame):
    file, places = Bvh(text), {}
    values = iter(map(float, file.frames[frame]))

    def visit(node, origin, turn):
        place = origin + turn.apply(np.array(node['OFFSET'], float))
        if node.value[0] == 'End':
            places[node.parent.name.rsplit('_', 1)[0] + '_tip'] = place
            return
        for channel in node['CHANNELS'][1:]:
            if channel.endswith('position'):
                place['XYZ'.index(channel[0])] += next(values)
            else:
                turn = turn * Rotation.from_euler(channel[0], next(values), degrees=True)
        places[node.name] = place
        for child in [*node.filter('JOINT'), *node.filter('End')]:
            assert np.linalg.norm(np.array(child['OFFSET'], float)) > 5
            visit(child, place, turn)

    visit(file.get_joints()[0], np.zeros(3), Rotation.identity())
    return places


class Scene:
    def __init__(self, data):
        self.file = pygltflib.GLTF2.load_from_bytes(data)

    def read(self, index):
        accessor = self.file.accessors[index]
        view = self.file.bufferViews[accessor.bufferView]
        data = self.file.binary_blob()[view.byteOffset :][: view.byteLength]
        kind = {pygltflib.FLOAT: '<f4', pygltflib.UNSIGNED_SHORT: '<u2'}[accessor.componentType]
        return np.frombuffer(data, kind).reshape(accessor.count, -1)

    def matrices(self, time_s):
        """Each node's matrix in the scene, from the keys at or before a time."""
        keyed, world = {}, {}
        for animation in self.file.animations:
            for channel in animation.channels:
                sampler = animation.samplers[channel.sampler]
                key = max((self.read(sampler.input) <= time_s + 1e-5).sum() - 1, 0)
                keyed[channel.target.node, channel.target.path] = self.read(sampler.output)[key]

        def visit(index, parent):
            node, local = self.file.nodes[index], np.eye(4)
            rotation = keyed.get((index, 'rotation'), node.rotation or (0, 0, 0, 1))
            scale = keyed.get((index, 'scale'), 1)
            local[:3, :3] = Rotation.from_quat(np.array(rotation)).as_matrix() * scale
            local[:3, 3] = keyed.get((index, 'translation'), node.translation or 0)
            world[index] = parent @ local
            for child in node.children:
                visit(child, world[index])

        for index in self.file.scenes[0].nodes:
            visit(index, np.eye(4))
        return world

    def places(self, time_s):
        return {self.file.nodes[i].name: 1000 * m[:3, 3] for i, m in self.matrices(time_s).items()}

    def skin(self, hand, time_s):
        """A hand's vertices in camera millimetres, and its volume."""
        skin, [part] = self.file.skins[hand], self.file.meshes[hand].primitives
        world = self.matrices(time_s)
        unbind = self.read(skin.inverseBindMatrices).reshape(-1, 4, 4).swapaxes(1, 2)
        moves = (np.array([world[j] for j in skin.joints]) @ unbind)[
            self.read(part.attributes.JOINTS_0)
        ]
        rest = np.pad(self.read(part.attributes.POSITION), ((0, 0), (0, 1)), constant_values=1)
        vertices = np.einsum('vs,vsab,vb->va', self.read(part.attributes.WEIGHTS_0), moves, rest)
        vertices = 1000 * vertices[:, :3] * TO_CAMERA
        return vertices, np.linalg.det(vertices[self.read(part.indices).reshape(-1, 3)]).sum() / 6


@pytest.mark.parametrize('mirrored', [False, True])
@pytest.mark.parametrize('is_right', [False, True])
def test_both_formats_give_the_joints_back(stage, is_right, mirrored):
    reports = dance(stage, is_right, mirrored=mirrored)
    motion, side = record([report] for report in reports), reports[0].fields['hand_side']
    [(suffix, text)], scene = motion.bvh_files(), Scene(motion.glb())
    assert suffix == '.hand_0.bvh'
    for frame in range(SETTLED_AFTER - 1, len(reports)):
        for places in (play_bvh(text, frame), scene.places(frame / 30)):
            true = true_joints(reports[frame])
            np.testing.assert_allclose(as_joints(places, side), true, atol=0.02)

    vertices, volume = scene.skin(0, frame / 30)
    drawn, drawn_right = load_mesh().round_result(true, np.array(reports[-1].fields['rotations']))
    assert drawn_right == is_right
    assert np.linalg.norm(vertices - drawn, axis=1).mean() < 1
    assert np.linalg.norm(vertices[:, None] - true, axis=-1).min(axis=0).max() < 20
    assert volume > 200_000


def test_two_hands_share_the_clip_s_timeline(stage):
    early, late = dance(stage, True, 0, 3), dance(stage, False, 1, 3)
    frames = [[], early[:1], [early[1], late[0]], [early[2]], [late[1]], [late[2]], []]
    motion = record(frames)
    files, scene = dict(motion.bvh_files()), Scene(motion.glb())
    for name, side, reports, shown in (
        ('.hand_0.bvh', 'right', early, [0, 0, 1, 2, 2, 2, 2]),
        ('.hand_1.bvh', 'left', late, [0, 0, 0, 0, 1, 2, 2]),
    ):
        assert Bvh(files[name]).nframes == len(frames)
        for frame, index in enumerate(shown):
            palm = as_joints(play_bvh(files[name], frame), side)[0]
            np.testing.assert_allclose(palm, reports[index].place_mm, atol=0.02)
    visible = [[scene.skin(hand, n / 30)[1] > 1000 for n in range(7)] for hand in range(2)]
    assert visible == [[0, 1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 1, 1, 0]]


def test_hands_keep_their_places_in_the_picture_without_a_camera(stage):
    sightings = [stage.sighting(stage.pose(), (x, 0, 500)) for x in (-120, 120)]
    motion = record([[stage.film([hand], intrinsics=None)[0] for hand in sightings]], fps=None)
    palms = [as_joints(play_bvh(text, 0), 'right')[0] for _, text in motion.bvh_files()]
    np.testing.assert_allclose(palms, [(-120, 0, 533), (120, 0, 533)], atol=40)
    scene = Scene(motion.glb())
    assert (len(scene.file.meshes), scene.file.animations) == (2, [])


def test_a_frame_without_a_position_is_placed_between_its_neighbours(stage):
    first, middle, last = dance(stage, count=3)
    [(_, text)] = record([[first], [replace(middle, place_mm=None)], [last]]).bvh_files()
    palm = as_joints(play_bvh(text, 1), 'right')[0]
    np.testing.assert_allclose(palm, (first.place_mm + last.place_mm) / 2, atol=0.02)


def test_a_stated_rate_that_is_wrong_gives_way_to_the_clip_s_times(stage):
    frames = [dance(stage, count=1)] * 64
    uneven_s = np.cumsum(stage.rng.uniform(0.02, 0.046, 64))
    [(_, text)] = record(frames, 1000, uneven_s).bvh_files()
    assert Bvh(text).nframes == 64
    assert 63 * Bvh(text).frame_time == pytest.approx(np.ptp(uneven_s))
    [(_, text)] = record(frames, 30, (np.arange(64) / 30).round(3)).bvh_files()
    assert Bvh(text).frame_time == pytest.approx(1 / 30)


def test_a_track_that_changes_its_side_loses_no_frame(stage):
    reports = dance(stage, False, count=1) + dance(stage, True, count=2)
    files = dict(record([report] for report in reports).bvh_files())
    roots = {name: Bvh(text).get_joints_names()[0] for name, text in files.items()}
    assert roots == {'.hand_0.bvh': 'right_wrist', '.hand_0_left.bvh': 'left_wrist'}


@pytest.mark.parametrize('axis', 'xyz')
def test_a_spinning_hand_passes_the_lock_of_euler_angles(stage, axis):
    [report] = dance(stage, count=1)
    turns = Rotation.from_euler(axis, np.arange(0, 720, 45)[:, None], degrees=True).as_matrix()
    reports = [replace(report, pose=replace(report.pose, orientation=turn)) for turn in turns]
    [(_, text)] = record([report] for report in reports).bvh_files()
    for frame, each in enumerate(reports):
        joints = as_joints(play_bvh(text, frame), 'right')
        np.testing.assert_allclose(joints, each.pose.joints_mm + report.place_mm, atol=0.02)
    assert np.abs(np.diff(np.array(Bvh(text).frames, float)[:, 3:6], axis=0)).max() <= 180.001


def test_no_hand_gives_no_bvh_and_an_empty_scene():
    motion = record([[], []])
    scene = Scene(motion.glb())
    assert (list(motion.bvh_files()), scene.file.nodes) == ([], [])
    assert scene.file.buffers[0].byteLength > 0
