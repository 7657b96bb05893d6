"""The model states how hands are cropped and encoded. Pipelines follow it, or are refused."""

from dataclasses import replace
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from mmpose.codecs.base import BaseKeypointCodec
from mmpose.datasets.transforms import GenerateTarget, PackPoseInputs, RandomFlip, TopdownAffine
from mmpose.registry import HOOKS

from mmhandlift.codecs import ViewpointInvariantPose
from mmhandlift.crop import Framing
from mmhandlift.datasets.base import HandDataset
from mmhandlift.datasets.find_hand import FindHand
from mmhandlift.datasets.transforms import CropHand, GenerateHandTarget
from mmhandlift.errors import InputError
from mmhandlift.models.hand_model import HandModel, check_size
from mmhandlift.models.pose_prior import PosePriorHead


@HOOKS.register_module()
class FitPipelinesHook(Hook):
    """Calls `fit_pipelines` on a run's datasets before their first sample is drawn."""

    priority = 'HIGH'

    def before_train(self, runner: Runner) -> None:
        fit_pipelines(runner.train_dataloader.dataset, runner.model, training=True)
        if runner.val_loop:  # a fault there should not wait for the first epochs
            self.before_val(runner)

    def before_val(self, runner: Runner) -> None:
        fit_pipelines(runner.val_dataloader.dataset, runner.model)

    def before_test(self, runner: Runner) -> None:
        fit_pipelines(runner.test_dataloader.dataset, runner.model)


def fit_pipelines(dataset: Any, model: Any, training: bool = False) -> None:
    """Give a dataset's steps the model's crop size, camera mode and codec, where they state none.

    A step that states something else raises `InputError`. In `training`, crops are also turned
    upright for a model that wants them so. A test crop is only turned if its framing says so.
    """
    model = model.module if is_model_wrapper(model) else model
    sources = list(getattr(dataset, 'sources', {}).values())
    if training and isinstance(getattr(model, 'head', None), PosePriorHead):
        _require_3d(sources or [dataset])
    for source in sources:
        for step in source.pipeline.transforms:
            _fit_step(step, model)
    for name in ('pipeline', 'label_pipeline'):
        steps = getattr(getattr(dataset, name, None), 'transforms', [])
        for step in steps:
            _fit_step(step, model)
        if isinstance(model, HandModel):
            _check_order(steps, training)
            for part in [*sources, *steps] if training else []:
                _fit_framing(part, model.upright)


def _require_3d(sources: list[Any]) -> None:
    """A ``PoseLifter`` has no phases, which make this check for a `HandPoseEstimator`."""
    if not any(isinstance(source, HandDataset) and source.has_3d() for source in sources):
        raise InputError('The lifter has nothing to learn from: no hand has 3D joints and a side.')


def _fit_step(step: Any, model: Any) -> None:
    """`model` may be one of MMPose's own, which has a codec at most."""
    codec = getattr(getattr(model, 'head', None), 'decoder', None)
    size = getattr(model, 'input_size', None) or getattr(codec, 'input_size', [None])[0]
    aims = getattr(model, 'virtual_camera', None)
    match step:
        case CropHand():
            step.size = step.size or size
            if size:
                check_size([step.size] * 2, size)
            if step.virtual_camera is None:
                step.virtual_camera = aims
            if aims not in (None, step.virtual_camera):
                raise InputError(
                    'The model and every CropHand must agree on virtual_camera. Set it on the '
                    'model alone.'
                )
        case FindHand():
            step.upright = getattr(model, 'upright', False)
        case TopdownAffine() if isinstance(model, HandModel):
            check_size(step.input_size, model.input_size)
            if step.use_udp != model.udp:
                raise InputError(f"This head's codec needs TopdownAffine(use_udp={model.udp}).")
            if aims:
                raise InputError('A model with virtual_camera needs CropHand, not TopdownAffine.')
        case GenerateHandTarget() if codec:
            step.encoder = [codec, step.encoder[-1]]
        case GenerateTarget() if codec and isinstance(model, HandModel):
            for encoder in _encoders(step):
                if not isinstance(encoder, ViewpointInvariantPose) and not _same(encoder, codec):
                    raise InputError(
                        f"GenerateTarget's {type(encoder).__name__} differs from the head's "
                        "decoder. GenerateHandTarget takes the head's own."
                    )


def _check_order(steps: list[Any], training: bool) -> None:
    flips, crops = (
        [index for index, step in enumerate(steps) if isinstance(step, kinds)]
        for kinds in (RandomFlip, (CropHand, TopdownAffine))
    )
    if flips and (len(flips) > 1 or not crops or crops[0] < flips[0]):
        raise InputError(
            'The 3D labels can follow only one RandomFlip, which comes before the crop.'
        )
    if not training:
        return
    kinds = set(map(type, steps))
    if PackPoseInputs in kinds:
        raise InputError('This model trains from PackHandInputs, not PackPoseInputs.')
    if TopdownAffine in kinds and GenerateHandTarget not in kinds:
        raise InputError('After TopdownAffine, the 3D targets need GenerateHandTarget.')


def _fit_framing(part: Any, upright: bool) -> None:
    if not isinstance(framing := getattr(part, 'framing', None), Framing):
        return
    if framing.upright and not upright:
        raise InputError(
            f'{type(part).__name__} turns the training crops upright, so the model needs '
            'upright=True. Set it on the model alone.'
        )
    part.framing = replace(framing, upright=upright)


def _encoders(step: GenerateTarget) -> list[Any]:
    return step.encoder if isinstance(step.encoder, list) else [step.encoder]


def _same(first: Any, second: Any) -> bool:
    if not isinstance(first, BaseKeypointCodec):
        return np.array_equal(first, second)
    return type(first) is type(second) and all(
        _same(value, vars(second)[name]) for name, value in vars(first).items()
    )
