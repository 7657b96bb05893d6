"""What fine-tuning has changed: the validation scores before it, beside those after it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpose.registry import HOOKS

from mmhandlift.files import atomic_text

#: For each metric, the ability that it measures and the change that counts as a loss of it.
_WATCHED = {
    'epe_mean_px': ('2D', None),
    'pck_0.1_box': ('2D', -0.02),
    'side_accuracy': ('handedness', -0.02),
    'hands_accepted': ('presence', -0.02),
    'empty_rejected': ('presence', -0.04),
    'pa_mpjpe_mm': ('3D', 0.5),
    'mpjpe_mm': ('3D', 1.0),
}
_KEY = 'scores_at_start'


@HOOKS.register_module()
class DriftHook(Hook):
    """Scores the starting weights, and at the end logs the changes and saves ``drift.json``."""

    def __init__(self) -> None:
        self._latest: dict[str, float] | None = None

    def before_train(self, runner: Runner) -> None:
        if runner.val_loop is not None and runner.iter == 0:
            # It goes into every checkpoint, so a resumed run still has it.
            runner.message_hub.update_info(_KEY, _score(runner))

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        self._latest = metrics

    def after_train(self, runner: Runner) -> None:
        before = runner.message_hub.get_info(_KEY)
        if before is None or runner.val_loop is None:
            return
        rows = compare_scores(before, self._latest or _score(runner))
        runner.logger.info(f'Scores before and after this run:\n{report(rows)}')
        if is_main_process():
            with atomic_text(Path(runner.work_dir, 'drift.json')) as file:
                file.write(json.dumps(rows, indent=2) + '\n')


def compare_scores(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, Any]:
    """For each watched score, its ``ability``, ``before``, ``after`` and whether it ``drifted``."""
    rows = {}
    for key, value in before.items():
        if key in after and (watched := _WATCHED.get(key.rpartition('/')[2])):
            ability, limit = watched
            drifted = limit is not None and (after[key] - value) / limit > 1
            rows[key] = dict(ability=ability, before=value, after=after[key], drifted=drifted)
    return rows


def report(rows: Mapping[str, Mapping[str, Any]]) -> str:
    """A table of `compare_scores`, and a sentence that sums it up."""
    lines = [f'{"":<28}{"measures":<12}{"before":>8}{"after":>8}']
    for key, row in rows.items():
        figures = f'{row["before"]:>8.3f}{row["after"]:>8.3f}'
        lines.append(f'{key:<28}{row["ability"]:<12}{figures}{"  drifted" * row["drifted"]}')
    measured = dict.fromkeys(row['ability'] for row in rows.values())
    if worse := dict.fromkeys(row['ability'] for row in rows.values() if row['drifted']):
        advice = 'Check your labels, or lower train_cfg.phases.0.lr_scale.'
        return '\n'.join([*lines, f'These have drifted: {", ".join(worse)}. {advice}'])
    return '\n'.join([*lines, f'None of these has drifted: {", ".join(measured)}.'])


@torch.no_grad()
def _score(runner: Runner) -> dict[str, float]:
    """Validate without the hooks, which would save the starting weights as the best so far."""
    loop = runner.val_loop
    runner.model.eval()
    for batch in loop.dataloader:
        loop.evaluator.process(runner.model.val_step(batch), batch)
    return loop.evaluator.evaluate(len(loop.dataloader.dataset))
