"""Score MMPose's own inferencer beside HandInferencer, each given RHD's pictures alone.

It reads every sample of rhd/ under $MMHANDLIFT_DATA.
"""

import argparse

from mmpose.apis import MMPoseInferencer

from mmhandlift import HandInferencer
from mmhandlift.datasets.rhd import RHDDataset
from mmhandlift.evaluation.whole_picture import match, summarise
from mmhandlift.files import config_path
from mmhandlift.skeleton import SIDES


def as_dicts(found):
    return [
        dict(keypoints=keypoints, keypoints_3d=joints, hand_side=SIDES[side])
        for keypoints, joints, side in zip(
            found.keypoints, found.keypoints_3d, found.hand_side, strict=True
        )
    ]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    samples = [*RHDDataset(split='train'), *RHDDataset(split='test')]
    paths = [sample['img_path'] for sample in samples]
    stock = MMPoseInferencer(str(config_path('bundled_pose')), 'mmhandlift://bundled_pose')
    answers = {
        'HandInferencer': [result['predictions'][0] for result in HandInferencer()(paths)],
        'MMPoseInferencer': [
            as_dicts(result['predictions'][0].pred_instances)
            for result in stock(paths, return_datasamples=True)
        ],
    }
    print(
        f'| On {len(samples)} pictures | Found | PCK | 3D, mm | Side right |\n|---|---|---|---|---|'
    )
    for name, found in answers.items():
        scores = summarise(list(map(match, samples, found, strict=True)))
        cells = '{found:.3f} | {pck:.3f} | {error_3d_mm:.1f} | {side_right:.3f}'.format(**scores)
        print(f'| {name} | {cells} |')


if __name__ == '__main__':
    main()
