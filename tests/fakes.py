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


def write_coco(folder, count=3, seed=0):
    """Return the JSON's path and its (count, 21, 3) hands. One more picture has no hand."""
    rng = np.random.default_rng(seed)
    hands = np.stack([random_hand(rng) for _ in range(count)])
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
