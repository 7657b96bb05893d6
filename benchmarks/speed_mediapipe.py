"""Run by speed.py in MediaPipe's own environment: time it on an .npy file of BGR pictures."""

import json
import sys
import time

import cv2
import numpy as np
from mediapipe_peer import open_model

if __name__ == '__main__':
    images = np.load(sys.argv[1])
    with open_model(**json.loads(sys.argv[2])) as model:
        model.process(np.zeros_like(images[0]))
        start = time.perf_counter()
        found = [model.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)) for image in images]
        seconds = time.perf_counter() - start
    print(json.dumps([seconds, sum(len(each.multi_hand_landmarks or ()) for each in found)]))
