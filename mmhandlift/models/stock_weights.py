"""Starting a `HandPoseEstimator` from the checkpoint of one of MMPose's own 2D models."""

from typing import Any

import numpy as np
from torch import Tensor

from mmhandlift.datasets.joint_names import match_joints
from mmhandlift.errors import InputError
from mmhandlift.models.estimator import HandPoseEstimator
from mmhandlift.skeleton import NUM_JOINTS, WRIST_LAYOUTS

_OUR_PARTS = ('lifter.', 'side_head.')
_ORDERS = ((None, range(NUM_JOINTS)), *WRIST_LAYOUTS.items())


def with_new_parts(model: Any, checkpoint: dict[str, Any], source: str) -> dict[str, Tensor]:
    """A 2D checkpoint's tensors, with the model's own for the lifter and the side head.

    The tensors of any other checkpoint, or for any other model, come back as they are.
    """
    tensors = checkpoint['state_dict']
    if not isinstance(model, HandPoseEstimator) or any(n.startswith(_OUR_PARTS) for n in tensors):
        return tensors
    _check_order(checkpoint, model.reader.layout, source)
    tensors |= {n: each for n, each in model.state_dict().items() if n.startswith(_OUR_PARTS)}
    model.untrained_side = model.tells_side
    return tensors


def _check_order(checkpoint: dict[str, Any], layout: str | None, source: str) -> None:
    """Raise if the checkpoint names its joints, and the config reads them in another order."""
    names = checkpoint.get('meta', {}).get('dataset_meta', {}).get('keypoint_id2name')
    if not names:
        return
    hands = match_joints([names[index] for index in sorted(names)])
    for name, order in _ORDERS:
        if len(hands) == 1 and (hands[0].order == np.take(order, WRIST_LAYOUTS['coco'])).all():
            if name == layout:
                return
            decoder = f"dict(type='WristFirst', layout={name!r}, codec=CODEC)" if name else 'CODEC'
            raise InputError(
                f"{source} has its joints in another order than the config. Make the head's "
                f"decoder {decoder}, where CODEC is the checkpoint's own."
            )
    raise InputError(f"{source} does not predict a hand's {NUM_JOINTS} joints in a known order.")
