"""Score the baseline that ignores the picture: each side's mean training pose, in the true crop."""

import argparse

import numpy as np
from mmengine import Config
from mmengine.registry import init_default_scope
from mmpose.registry import DATASETS

from mmhandlift.datasets.transforms import CropHand
from mmhandlift.evaluation.hand_metric import HandMetric
from mmhandlift.geometry import normalise
from mmhandlift.skeleton import MEAN_BONE_MM

CROP = CropHand(size=256)
MOST_SAMPLES = 15_000


def cropped_labels(loader: Config, most: int | None = None) -> list[dict]:
    dataset = DATASETS.build(loader.dataset)
    positions = np.random.default_rng(0).permutation(len(dataset))[:most]
    return [CROP(dataset.get_data_info(int(p), with_picture=False)) for p in positions]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('config')
    cfg = Config.fromfile(parser.parse_args().config)
    init_default_scope(cfg.default_scope)

    training = cropped_labels(cfg.train_dataloader, MOST_SAMPLES)
    sides, keypoints, joints = (
        np.concatenate([sample[key] for sample in training])
        for key in ('crop_side', 'transformed_keypoints', 'joints_crop_mm')
    )
    joints = MEAN_BONE_MM * normalise(joints)[0]
    means = {s: (keypoints[sides == s].mean(0), joints[sides == s].mean(0)) for s in set(sides)}

    metric, samples = HandMetric(), cropped_labels(cfg.test_dataloader)
    for sample in samples:
        crop, (flat, solid) = sample['crop'], means[sample['crop_side'][0]]
        guess = dict(
            keypoints=crop.to_picture(flat[None], CROP.size),
            keypoints_3d=solid[None] @ crop.axes,
            hand_side=sample['hand_side'],
        )
        true = dict(sample, bboxes=sample['bbox'])
        metric.process(None, [dict(sample, gt_instances=true, pred_instances=guess)])
    for name, value in metric.evaluate(len(samples)).items():
        if name.endswith(('epe_mean_px', 'error_mean_mm', 'auc_20_50mm')):
            print(f'{name}: {value:.3f}')


if __name__ == '__main__':
    main()
