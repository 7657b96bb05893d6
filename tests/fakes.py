"""Small datasets in the layouts of the real downloads, with a dot drawn on every joint."""

import json
import pickle

import cv2
import numpy as np
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from mmhandlift.geometry import camera_matrix, project
from mmhandlift.skeleton import FINGERS, to_layout

RHD_CAMERA = camera_matrix(290, 290, 160, 160)


def random_hand(rng, centre_mm=(0, 0, 500)):
    """(21, 3) mm in our order: five bent fingers fanning out from a palm, at any rotation."""
    joints = np.zeros((21, 3))
    for spread, finger in zip(np.linspace(-0.7, 0.9, 5), FINGERS.values(), strict=True):
        bends = np.cumsum([0, *rng.uniform(0, 0.8, 3)])
        steps = np.column_stack([np.sin(spread) * np.cos(bends), -np.cos(bends), np.sin(bends)])
        joints[list(finger)] = np.cumsum(steps * [[40], [38], [24], [20]], axis=0)
    return Rotation.random(random_state=rng).apply(joints) + centre_mm


def dotted(keypoints_px, width, height):
    image = np.full((height, width, 3), 40, np.uint8)
    for index, point in enumerate(np.rint(keypoints_px).astype(int)):
        cv2.circle(image, point.tolist(), 3, (255, 12 * (index % 21), 200), -1)
    return image


def save_picture(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(path.suffix, image)[1].tofile(path)


def write_rhd(root, split='training', count=6, suffix='.pickle', seed=0):
    """Return the (count, 2, 21, 3) hands, left first. Even samples show more of the left one."""
    rng, folder, samples, hands = np.random.default_rng(seed), root / split, {}, []
    for number in range(count):
        pair = np.stack([random_hand(rng, (x, 0, 600)) for x in (-120, 120)])
        xyz = to_layout(pair, 'rhd').reshape(42, 3) / 1000
        uv = project(xyz, RHD_CAMERA)
        samples[number] = dict(
            xyz=xyz.astype('f4'),
            uv_vis=np.column_stack([uv, np.ones(42)]).astype('f4'),
            K=RHD_CAMERA.astype('f4'),
        )
        mask = np.ones((320, 320), np.uint8)
        mask[100:120, 80:100] = 17
        mask[100:120, 200 : 230 if number % 2 else 210] = 18
        save_picture(folder / 'color' / f'{number:05d}.png', dotted(uv, 320, 320))
        save_picture(folder / 'mask' / f'{number:05d}.png', mask)
        hands.append(pair)
    path = folder / f'anno_{split}{suffix}'
    if suffix == '.mat':
        savemat(path, {f'frame{number}': samples[number] for number in reversed(samples)})
    else:
        path.write_bytes(pickle.dumps(samples, protocol=2))
    return np.array(hands)


def write_stb(root, sequences, frames=1, images='images', seed=0):
    """Return the last sequence's (frames, 21, 3) labels, which its SK and BB files both hold."""
    rng = np.random.default_rng(seed)
    (root / 'labels').mkdir(parents=True)
    for sequence in sequences:
        poses = np.stack([random_hand(rng) for _ in range(frames)])
        for kind in ('SK', 'BB'):
            savemat(root / 'labels' / f'{sequence}_{kind}.mat', dict(handPara=poses.T))
        for frame, pose in enumerate(poses):
            image = dotted(project(pose, camera_matrix(608, 608, 344, 236)), 640, 480)
            for camera in ('SK_color', 'BB_left', 'BB_right'):
                save_picture(root / images / sequence / f'{camera}_{frame}.png', image)
    return poses


def write_dexter_object(root, sequence, label_bytes):
    folder = root / 'data' / sequence
    for number in range(1, len(label_bytes.splitlines()) + 1):
        save_picture(folder / 'color' / f'Color_{number:04d}.bmp', dotted([[325, 249]], 640, 480))
    (folder / 'annotations').mkdir()
    (folder / 'annotations' / f'{sequence}3D.txt').write_bytes(label_bytes)


def write_freihand(root, split='training', count=2, seed=0):
    """Return the (count, 21, 3) hands. Training pictures come in four versions."""
    rng, camera = np.random.default_rng(seed), camera_matrix(300, 300, 112, 112)
    hands = np.stack([random_hand(rng) for _ in range(count)])
    for number in range(count * (4 if split == 'training' else 1)):
        image = dotted(project(hands[number % count], camera), 224, 224)
        save_picture(root / split / 'rgb' / f'{number:08d}.jpg', image)
    (root / f'{split}_xyz.json').write_text(json.dumps((to_layout(hands, 'coco') / 1000).tolist()))
    (root / f'{split}_K.json').write_text(json.dumps([camera.tolist()] * count))
    return hands


def write_interhand(root, split='train', seed=0, valid=(1,) * 42):
    """Return (2, 2, 21, 3) hands, left first. Picture 0 shows both, and picture 1 the right."""
    rng = np.random.default_rng(seed)
    hands = np.array([[random_hand(rng, (x, 0, 600)) for x in (-90, 90)] for _ in range(2)])
    turn, place = Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 500, 3)
    world = np.roll(to_layout(hands[:, ::-1], 'rhd'), -1, axis=2).reshape(2, 42, 3) @ turn + place
    camera = dict(campos=place.tolist(), camrot=turn.tolist(), focal=[290] * 2, princpt=[160] * 2)
    shared = dict(width=320, height=320, capture=3, camera='400026')
    images = [dict(shared, id=n, file_name=f'Capture3/image{n}.jpg', frame_idx=n) for n in (0, 1)]
    annotations = [
        dict(image_id=0, hand_type='interacting', joint_valid=[[flag] for flag in valid]),
        dict(image_id=1, hand_type='right', joint_valid=[[1]] * 21 + [[0]] * 21),
    ]
    files = dict(
        data=dict(images=images, annotations=annotations),
        camera={3: {key: {'400026': value} for key, value in camera.items()}},
        joint_3d={3: {n: dict(world_coord=world[n].tolist()) for n in (0, 1)}},
    )
    (folder := root / 'annotations' / split).mkdir(parents=True)
    for kind, contents in files.items():
        (folder / f'InterHand2.6M_{split}_{kind}.json').write_text(json.dumps(contents))
    for image, pair in zip(images, hands, strict=True):
        picture = dotted(project(pair.reshape(42, 3), RHD_CAMERA), 320, 320)
        save_picture(root / 'images' / split / image['file_name'], picture)
    return hands


def write_coco(folder, count=3, seed=0):
    """Return the JSON's path and its (count, 21, 3) hands. One more picture has no hand."""
    rng = np.random.default_rng(seed)
    hands = np.stack([random_hand(rng) for _ in range(count)])
    # The reader checks that a thumb starts near the wrist, as a real one does.
    hands[:, 17:] += 0.5 * (to_layout(hands, 'coco')[:, :1] - hands[:, 17:18])
    images, annotations = [], []
    for index, joints in enumerate(to_layout(hands, 'coco')):
        keypoints = project(joints, RHD_CAMERA)
        save_picture(folder / 'pictures' / f'{index}.png', dotted(keypoints, 320, 320))
        images.append(dict(id=index + 7, file_name=f'pictures/{index}.png', width=320, height=320))
        annotations.append(
            dict(
                id=index,
                image_id=index + 7,
                category_id=1,
                bbox=[*keypoints.min(axis=0), *np.ptp(keypoints, axis=0)],
                keypoints=np.column_stack([keypoints, np.full(21, 2)]).ravel().tolist(),
                hand_type=('left', 'right')[index % 2],
                joint_cam=joints.tolist(),
            )
        )
    save_picture(folder / 'pictures' / 'empty.png', dotted(np.empty((0, 2)), 320, 320))
    images.append(dict(id=0, file_name='pictures/empty.png', width=320, height=320))
    coco = dict(images=images, annotations=annotations, categories=[dict(id=1, name='hand')])
    (folder / 'labels.json').write_text(json.dumps(coco))
    return folder / 'labels.json', hands
