"""Run the two exported graphs with OpenCV and ONNX Runtime alone, as docs/export.md describes.

Usage: python examples/exported_graphs.py finder.onnx pose.onnx PICTURE
"""

import json
import os
import sys

os.environ['ORT_DISABLE_TELEMETRY'] = '1'  # which ONNX Runtime reads as it loads

import cv2
import numpy as np
import onnxruntime

MIN_SCORE = 0.4

finder, pose = (onnxruntime.InferenceSession(path) for path in sys.argv[1:3])
finder_size, pose_size = (
    int(graph.get_modelmeta().custom_metadata_map['input_size']) for graph in (finder, pose)
)
image = cv2.imread(sys.argv[3])

# 1. Scale the picture, pad it to multiples of 32, and detect.
edges = np.array(image.shape[:2])
padded = 32 * np.rint(edges * finder_size / np.sqrt(edges.prod()) / 32).clip(1).astype(int)
scale = (padded / edges).min()
small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
small = np.pad(small, [(0, rest) for rest in padded - small.shape[:2]] + [(0, 0)])
[rois], [scores] = finder.run(None, {'images': small[None]})

for index in np.flatnonzero(scores >= MIN_SCORE):
    # 2. Cut the crop, in which the hand points up.
    x, y, size, angle = rois[index]
    centre = (np.array([x, y]) + 0.5) / scale - 0.5
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    zoom, middle = pose_size / (size / scale), (pose_size - 1) / 2
    matrix = np.column_stack([zoom * turn, middle - zoom * turn @ centre])
    crop = cv2.warpAffine(image, matrix, (pose_size, pose_size))

    # 3. Run the pose graph, and bring its answers back to the picture.
    [keypoints], _, [joints], [right], [presence], _ = pose.run(None, {'crops': crop[None]})
    if scores[index] * presence**4 >= MIN_SCORE:
        hand = {
            'keypoints': (centre + (keypoints - middle) @ turn / zoom).tolist(),
            'keypoints_3d': (40 * np.column_stack([joints[:, :2] @ turn, joints[:, 2]])).tolist(),
            'hand_side': 'right' if right > 0.5 else 'left',
        }
        print(json.dumps(hand))
