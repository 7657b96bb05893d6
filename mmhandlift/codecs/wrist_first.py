"""A 2D codec for heads that keep the joint order of MMPose's own hand models."""

from typing import Any

import numpy as np
from mmpose.codecs.base import BaseKeypointCodec
from mmpose.registry import KEYPOINT_CODECS

from mmhandlift.errors import InputError
from mmhandlift.skeleton import MIDDLE_MCP, PALM, WRIST_LAYOUTS, from_layout, to_layout


@KEYPOINT_CODECS.register_module()
class WristFirst(BaseKeypointCodec):
    """Wraps a codec, so that the head works in another layout while all else stays in ours.

    Args:
        codec: The config of the head's own codec.
        layout: ``'coco'``, which most of MMPose's hand models have, or ``'rhd'``.
    """

    def __init__(self, codec: dict[str, Any], layout: str = 'coco') -> None:
        if layout not in WRIST_LAYOUTS:
            raise InputError(f'layout is one of {", ".join(WRIST_LAYOUTS)}, not {layout!r}.')
        self.codec, self.layout = KEYPOINT_CODECS.build(codec), layout
        self.input_size = self.codec.input_size
        self.label_mapping_table = self.codec.label_mapping_table
        self.field_mapping_table = self.codec.field_mapping_table

    def encode(self, keypoints: np.ndarray, keypoints_visible: np.ndarray) -> dict[str, Any]:
        """Encode (N, 21, 2) joints of ours. The wrist follows from the palm and the middle MCP."""
        visible = np.take(keypoints_visible, WRIST_LAYOUTS[self.layout], axis=-1)
        visible[..., 0] = keypoints_visible[..., [PALM, MIDDLE_MCP]].min(axis=-1)
        return self.codec.encode(to_layout(keypoints, self.layout), visible)

    def decode(self, *encoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Decode to our joints. The palm takes the wrist's score."""
        keypoints, scores = self.codec.decode(*encoded)
        order = WRIST_LAYOUTS[self.layout]
        return from_layout(keypoints, self.layout), np.take(scores, order, axis=-1)
