"""Several checkpoints side by side: one table, and the paper's figures."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from mmpose.registry import MODELS
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

from mmhandlift.datasets.transforms import LoadPicture
from mmhandlift.engine.lifting import can_lift_labels, lift_labels
from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.errors import InputError
from mmhandlift.evaluation import figures
from mmhandlift.evaluation.hand_metric import HandMetric, Scored
from mmhandlift.models.estimator import HandPoseEstimator
from mmhandlift.models.hand_model import HandModel
from mmhandlift.models.loading import check_device, load_weights
from mmhandlift.sinks.replacing import replacing
from mmhandlift.skeleton import NUM_JOINTS

_COLUMNS = {
    'epe_mean_px': '2D mean, px',
    'epe_median_px': '2D median, px',
    'auc_0_30px': '2D AUC, 0-30 px',
    'error_mean_mm': '3D mean, mm',
    'error_median_mm': '3D median, mm',
    'auc_20_50mm': '3D AUC, 20-50 mm',
    'mpjpe_mm': 'MPJPE, mm',
    'pa_mpjpe_mm': 'PA-MPJPE, mm',
    'parameters_m': 'Parameters, M',
    'multiply_adds_g': 'Multiply-adds, G',
    'crops_per_s': 'Crops a second',
}
_TIMED_CROPS = 7


def compare(
    runs: Sequence[tuple[Config, str]],
    out_dir: Path,
    examples: int = 6,
    device: str = 'cpu',
    overwrite: bool = False,
) -> str:
    """Score configs with their checkpoints on their own test sets, and return a Markdown table.

    `out_dir` gets ``table.md``, ``scores.json``, ``pck.png`` and each run's sheets of `examples`.
    If one would replace a file of the user's, nothing is scored unless `overwrite` is set.
    """
    check_device(device)
    init_default_scope('mmpose')
    names = _names(runs)
    # A misfit in the last run should not wait for the first to be scored.
    models = [_load(cfg, checkpoint) for cfg, checkpoint in runs]
    loaders = [Runner.build_dataloader(cfg.test_dataloader) for cfg, _ in runs]
    report: dict[str, dict[str, Any]] = {}
    curves = {}
    with ExitStack() as files:

        def claim(file_name: str) -> Path:
            return files.enter_context(replacing(out_dir / file_name, overwrite))

        table_path, scores_path, pck_path = map(claim, ('table.md', 'scores.json', 'pck.png'))
        sheets = {
            (name, source): claim(f'{name}_{source}.png')
            for name, loader in zip(names, loaders, strict=True)
            for source in loader.dataset.spans
        }
        for name, (_, checkpoint), model, loader in zip(names, runs, models, loaders, strict=True):
            results = predict(model.to(device), loader)
            scores = {source: scored.scores() for source, scored in results.items()}
            with_pictures = any('keypoints' in each.predicted for each in results.values())
            report[name] = dict(checkpoint=checkpoint, scores=scores, **cost(model, with_pictures))
            model.cpu()
            for source, scored in results.items():
                chosen = _examples(scored, loader.dataset, source, examples)
                figures.draw_examples(sheets[name, source], list(chosen))
                curves[name, source] = scored.errors_px(), scored.errors_mm()
        figures.draw_pck(pck_path, curves)
        table = _table(report)
        table_path.write_text(table + '\n', 'utf-8', 'backslashreplace')
        scores_path.write_text(json.dumps(report, indent=2) + '\n')
    return table


@torch.no_grad()
def predict(model: HandModel, loader: DataLoader) -> dict[str, Scored]:
    """A model's predictions beside the labels, for each source of a test loader."""
    if can_lift_labels(model, loader.dataset):
        return lift_labels(model, loader.dataset)
    metric = HandMetric()
    fit_pipelines(loader.dataset, model)
    model.eval()
    for batch in loader:
        metric.process(batch, [sample.to_dict() for sample in model.test_step(batch)])
    return Scored.by_source(metric.results)


@torch.no_grad()
def cost(model: HandModel, with_pictures: bool = True) -> dict[str, float]:
    """What one crop costs in PyTorch, where the model is. Without pictures, the lifter alone."""
    device, size = model.data_preprocessor.device, model.input_size
    crop = torch.zeros(1, 3, size, size, device=device).to(memory_format=torch.channels_last)
    keypoints, side = torch.rand(1, NUM_JOINTS, 2).to(device), crop.new_ones(1)

    def run() -> None:
        if not isinstance(model, HandPoseEstimator):
            model.infer(crop).joints.cpu()
            return
        if with_pictures:
            model.look(crop)
        model.lift(keypoints, side).cpu()  # which waits for a GPU

    counted = model.eval() if with_pictures else model.eval().lifter
    with FlopCounterMode(display=False) as counter:
        run()
    seconds = []
    for _ in range(_TIMED_CROPS):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return dict(
        parameters_m=sum(weight.numel() for weight in counted.parameters()) / 1e6,
        multiply_adds_g=counter.get_total_flops() / 2e9,
        crops_per_s=1 / float(np.median(seconds)),
    )


def _load(cfg: Config, checkpoint: str) -> HandModel:
    model = MODELS.build(cfg.model)
    if not isinstance(model, HandModel):
        raise InputError(f'{cfg.filename}: only pose estimators can be compared.')
    load_weights(model, checkpoint)
    return model


def _names(runs: Sequence[tuple[Config, str]]) -> list[str]:
    """Each config's name, numbered where it has several runs."""
    stems = [Path(cfg.filename).stem for cfg, _ in runs]
    counts = Counter(stems)
    return [f'{stem}_{n}' if counts[stem] > 1 else stem for n, stem in enumerate(stems, 1)]


def _examples(scored: Scored, dataset: Any, source: str, count: int) -> Iterator[figures.Example]:
    """Samples spread evenly over a source, so that every run shows the same ones."""
    span, true, predicted = dataset.spans[source], scored.true, scored.predicted
    for index in np.unique(np.linspace(0, len(span) - 1, count).astype(int)):
        picture = None
        if 'keypoints' in predicted:
            picture = LoadPicture()(dataset.get_data_info(span[index]))['img']
        yield figures.Example(
            picture,
            true['keypoints'][index],
            true['keypoints_visible'][index] > 0,
            predicted['keypoints'][index] if 'keypoints' in predicted else None,
            true['joints_cam_mm'][index],
            predicted['keypoints_3d'][index],
            bool(true['hand_side'][index] == 1),
        )


def _table(report: Mapping[str, Mapping[str, Any]]) -> str:
    rows = [['Run', 'Set', *_COLUMNS.values()], ['---'] * (2 + len(_COLUMNS))]
    for name, run in report.items():
        for source, scores in run['scores'].items():
            values = ({**run, **scores}.get(key) for key in _COLUMNS)
            rows.append([name, source, *('' if v is None else f'{v:.4g}' for v in values)])
    return '\n'.join(f'| {" | ".join(row)} |' for row in rows)
