"""The lifter's two data paths in miniature: the 2D network's heatmaps, or maps drawn from joints.

One narrow HRNet is trained on 64 px renders and frozen. The paper's lifter, at half its widths and
on 16 x 16 maps, then learns from each path with the same hands, steps and seeds. It is scored in
the true crop, and in crops that are shifted and zoomed as a detector's are.
"""

import argparse
from functools import partial

import numpy as np
import torch
from budget import configured, score, train_for
from mmengine.dataset import pseudo_collate
from mmpose.registry import DATASETS

from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.geometry import from_canonical
from mmhandlift.models.pose_prior import PosePriorHead
from mmhandlift.models.samples import gather_labels
from mmhandlift.skeleton import MEAN_BONE_MM

LIFTER = partial(PosePriorHead, (16, 32, 64), (256, 256), (32, 64, 128), (128, 64), map_size=16)
LOOSE = dict(shift=0.04, zoom=0.12)
BATCH = 32


@torch.no_grad()
def seen_by(model, cfg, seed: int, count: int, framing: dict) -> dict[str, torch.Tensor]:
    """The 2D network's joints and heatmaps for renders that it has not met, with their labels."""
    source = dict(
        cfg.test_dataloader.dataset.sources.plain, seed=seed, count=count, framing=framing
    )
    dataset = DATASETS.build(dict(cfg.train_dataloader.dataset, sources=dict(plain=source)))
    fit_pipelines(dataset, model)
    rows = []
    for indices in np.array_split(np.arange(count), count // BATCH):
        batch = model.data_preprocessor(pseudo_collate([dataset[int(i)] for i in indices]))
        seen, labels = model.look(batch['inputs']), gather_labels(batch['data_samples'], 'cpu')
        rows.append(dict(labels, keypoints=seen.keypoints, maps=model.reader.heatmaps(seen.output)))
    return {key: torch.cat([row[key] for row in rows]) for key in rows[0]}


def train_lifter(maps: str, hands: dict, steps: int, seed: int) -> PosePriorHead:
    torch.manual_seed(seed)
    lifter = LIFTER(maps=maps, sigma=1.1).to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(lifter.parameters(), 2e-3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, steps, pct_start=0.1)
    for rows in torch.randint(len(hands['maps']), (steps, BATCH)):
        batch = {key: values[rows] for key, values in hands.items()}
        optimiser.zero_grad()
        sum(lifter.losses(batch['keypoints'], batch, maps=batch['maps']).values()).backward()
        optimiser.step()
        schedule.step()
    return lifter


@torch.no_grad()
def error_mm(lifter: PosePriorHead, hands: dict) -> float:
    """The mean error from the palm, told the side, for a hand of average size."""
    is_right = hands['hand_side'].float()
    true = from_canonical(hands['canonical'], hands['rotation'], is_right)
    lifted = lifter.lift(hands['keypoints'], is_right, maps=hands['maps'])
    return MEAN_BONE_MM * float((lifted - true).norm(dim=2).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seconds', type=float, default=100, help='of CPU time for the 2D network')
    parser.add_argument('--hands', type=int, default=4000, help='that the lifters learn from')
    parser.add_argument('--steps', type=int, default=800)
    parser.add_argument('--seeds', type=int, default=2)
    args = parser.parse_args()
    cfg = configured('hrnet_rendered', {'test_dataloader.dataset.sources.hard': None})
    model, _ = train_for(cfg, args.seconds, 0, dict(plain=1), trains='2d')
    print(f'The 2D error is {score(model, cfg)["plain"]["epe_mean_px"]:.1f} px.', flush=True)
    hands = seen_by(model, cfg, 20, args.hands, LOOSE)
    tests = [seen_by(model, cfg, 21, 400, framing) for framing in ({}, LOOSE)]
    print('| Maps | True crop, mm | Loose crop, mm |\n|---|---|---|')
    for maps in ('network', 'drawn'):
        lifters = [train_lifter(maps, hands, args.steps, seed) for seed in range(args.seeds)]
        cells = (', '.join(f'{error_mm(each, test):.1f}' for each in lifters) for test in tests)
        print(f'| {maps} | {" | ".join(cells)} |', flush=True)


if __name__ == '__main__':
    main()
