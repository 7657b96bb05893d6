"""Turning and mirroring a stored picture into the one that is shown."""

import cv2
import numpy as np


def oriented(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply the turn and the mirror of a 2x2 matrix, which maps a stored (x, y) to a shown one.

    The matrix's scale is ignored. As in FFmpeg, a turn that is not a multiple of 90 degrees keeps
    the size of the picture and leaves black corners.
    """
    if np.linalg.det(matrix) == 0:
        return image
    matrix = matrix / np.linalg.norm(matrix, axis=0)
    nearest = np.rint(matrix)
    if np.abs(matrix - nearest).max() > np.radians(1):
        centre = (np.array(image.shape[1::-1]) - 1) / 2
        return cv2.warpAffine(image, np.c_[matrix, centre - matrix @ centre], image.shape[1::-1])
    if nearest[0, 0] == 0:
        image = cv2.transpose(image)
    mirror_x, mirror_y = nearest.sum(axis=1) < 0
    if mirror_x or mirror_y:
        image = cv2.flip(image, -1 if mirror_x and mirror_y else int(mirror_x))
    return image
