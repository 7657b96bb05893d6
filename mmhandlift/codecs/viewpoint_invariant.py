"""The paper's viewpoint-invariant coordinates, as an MMPose codec."""

from typing import Any, ClassVar

import numpy as np
from mmpose.codecs.base import BaseKeypointCodec
from mmpose.registry import KEYPOINT_CODECS

from mmhandlift.geometry import from_canonical, normalise, to_canonical
from mmhandlift.skeleton import PALM


@KEYPOINT_CODECS.register_module()
class ViewpointInvariantPose(BaseKeypointCodec):
    """Splits N hands' 3D joints into a canonical shape, a rotation and a length."""

    auxiliary_encode_keys: ClassVar = {'joints_crop_mm', 'crop_side'}
    label_mapping_table: ClassVar = dict(
        canonical='canonical', rotation='rotation', palm='palm', lifting_weights='lifting_weights'
    )

    def encode(
        self,
        keypoints: np.ndarray | None = None,
        keypoints_visible: np.ndarray | None = None,
        *,
        joints_crop_mm: np.ndarray,
        crop_side: np.ndarray,
    ) -> dict[str, np.ndarray]:
        """Encode (N, 21, 3) joints, given (N,) sides. MMPose passes the 2D ones, which go unused.

        Returns:
            ``canonical`` (N, 21, 3), ``rotation`` (N, 3, 3), ``bone_length`` (N,), the (N, 3)
            place of the ``palm`` in that unit, and ``lifting_weights`` (N,), which is 0 for a hand
            that lacks a joint or its side.
        """
        usable = np.isfinite(joints_crop_mm).all(axis=(1, 2)) & (crop_side >= 0)
        joints = np.where(usable[:, None, None], joints_crop_mm, 0).astype(np.float64)
        normalised, length = normalise(joints)
        canonical, rotation = to_canonical(normalised, crop_side == 1)
        encoded = dict(
            canonical=canonical,
            rotation=rotation,
            bone_length=length,
            palm=joints[:, PALM] / length[:, None],
            lifting_weights=usable,
        )
        return {key: value.astype(np.float32) for key, value in encoded.items()}

    def decode(self, encoded: dict[str, Any], crop_side: np.ndarray) -> np.ndarray:
        """Give back (N, 21, 3) joints relative to the palm, in the unit of ``bone_length``."""
        joints = from_canonical(encoded['canonical'], encoded['rotation'], crop_side)
        return joints * encoded['bone_length'][:, None, None]
