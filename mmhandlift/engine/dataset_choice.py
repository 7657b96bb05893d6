"""Pointing any config at any dataset, for scoring."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmcv.transforms import BaseTransform
from mmengine.config import Config
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import DATASETS, TRANSFORMS

from mmhandlift.crop import joint_boxes
from mmhandlift.datasets.base import METAINFO, data_path
from mmhandlift.errors import InputError
from mmhandlift.files import config_path
from mmhandlift.skeleton import MIDDLE_MCP, PALM, WRIST_LAYOUTS, to_layout


@TRANSFORMS.register_module()
class BoxWithWrist(BaseTransform):
    """Widen a sample's box to the wrist, as in the datasets that stock models are trained on."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        visible = results['keypoints_visible'] > 0
        if visible[0, PALM] and visible[0, MIDDLE_MCP]:
            keypoints = to_layout(results['keypoints'], 'coco')
            results['bbox'] = joint_boxes(keypoints, visible[:, WRIST_LAYOUTS['coco']])
        return results


def use_test_sets(cfg: Config, names: Sequence[str]) -> None:
    """Replace a config's test sets by benchmarks that are named, and labels that are paths.

    Each gets its published crop, whatever the config's own was. A stock MMPose config keeps its
    pipeline, and its joints are matched to ours by name.
    """
    sources: dict[str, Any] = {}
    for name in names:
        for key, source in _sources(name).items():
            sources[key if key not in sources else name] = source
    dataset = cfg.test_dataloader.dataset
    skeleton = dataset.get('metainfo') or DATASETS.get(dataset.type).METAINFO
    changes: dict[str, Any] = {}
    if skeleton != METAINFO:
        joint_names = list(parse_pose_metainfo(skeleton)['keypoint_name2id'])
        cfg.test_evaluator = dict(type='HandMetric', joint_names=joint_names)
        changes = dict(pipeline=[dict(type='BoxWithWrist')])
    elif cfg.get('data_mode') == 'bottomup':
        changes = dict(pipeline=[], data_mode='bottomup')
    elif _lifts_labels(dataset):
        changes = dict(pipeline=[], pictures=False)
    for step in dataset.pipeline:
        step.pop('framing', None)
    cfg.test_dataloader.dataset = dict(
        type='HandMix',
        sources={key: {**source, **changes} for key, source in sources.items()},
        pipeline=dataset.pipeline,
    )


def _lifts_labels(dataset: Any) -> bool:
    """Whether a config scores a lifter alone. A picture would go to its untrained 2D network."""
    sources = filter(None, dataset.get('sources', dict(itself=dataset)).values())
    return {source.get('pictures', True) for source in sources} == {False}


def _sources(name: str) -> dict[str, Any]:
    benchmarks = Config.fromfile(config_path('_base_/test_sets')).test_sets
    if name in benchmarks:
        return benchmarks[name]
    if not data_path(name).exists():
        raise InputError(
            f'--dataset {name}: there is no such file or folder, and the named sets are '
            f'{", ".join(benchmarks)}.'
        )
    source = dict(type='LabelledHandDataset', data_root=name, split='test')
    return {Path(name).resolve().stem.replace('.', '_'): source}
