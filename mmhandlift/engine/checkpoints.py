"""Checkpoints that survive a crash, and that open without running code."""

import re
import shutil
from pathlib import Path
from typing import Any

from mmengine.dist import barrier, is_main_process
from mmengine.fileio import LocalBackend, register_backend
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner
from mmpose.registry import HOOKS

from mmhandlift.compat import disarm_checkpoint, make_checkpoint_plain
from mmhandlift.errors import InputError
from mmhandlift.files import atomic_path

_DIVERGED = 'Training has diverged, and stops with its last checkpoint intact: {} is not finite.'


@register_backend('mmhandlift_atomic')
class _AtomicBackend(LocalBackend):
    def put(self, obj: bytes, filepath: str | Path) -> None:
        with atomic_path(filepath) as partial:
            partial.write_bytes(obj)


class _LateRemoval(_AtomicBackend):
    """Notes what MMEngine removes, since it does so before it writes the replacement."""

    def __init__(self) -> None:
        self.expired: list[Path] = []

    def remove(self, filepath: str | Path) -> None:
        self.expired.append(Path(filepath))


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """MMEngine's hook for local folders, except that a good checkpoint is always on disk.

    A new one is written whole, and recorded as the latest, before an old one goes. A loss or weight
    that is not finite stops the run. Checkpoints that are not this run's past are moved aside,
    where it can neither replace nor delete them.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(backend_args=dict(backend='mmhandlift_atomic'), **kwargs)

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        barrier()  # another process may still be reading `load_from` there
        if not is_main_process():
            return
        for left_by_a_kill in Path(self.out_dir).glob('.*.partial.pth'):
            left_by_a_kill.unlink()
        if others := self._of_other_runs(runner):
            aside = Path(self.out_dir, f'before_{runner.timestamp}')
            aside.mkdir(parents=True, exist_ok=True)
            for path in filter(Path.exists, [*others, Path(runner.work_dir, 'last_checkpoint')]):
                shutil.move(path, aside)
            runner.logger.warning(
                f'Checkpoints that this run does not follow on from are in {aside}.'
            )

    def _of_other_runs(self, runner: Runner) -> list[Path]:
        """All the folder's checkpoints or, if the run resumes from one, those that are later."""
        folder, reached = Path(self.out_dir), -1
        source = Path(runner.cfg.get('load_from') or folder / 'latest').expanduser()
        if runner.iter and source.parent.resolve() == folder.resolve():
            reached = runner.epoch if self.by_epoch else runner.iter
        name = r'(?:best_.*_)?' + r'(\d+)'.join(
            map(re.escape, re.split('{.*}', self.filename_tmpl))
        )
        found = (re.fullmatch(name, path.name) for path in folder.glob('*'))
        return [folder / match[0] for match in found if match and int(match[1]) > reached]

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not outputs['loss'].isfinite():
            raise InputError(_DIVERGED.format(f'the loss at step {runner.iter + 1}'))
        super().after_train_iter(runner, batch_idx, data_batch, outputs)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        for name, tensor in checkpoint['state_dict'].items():
            if not tensor.isfinite().all():
                raise InputError(_DIVERGED.format(name))
        make_checkpoint_plain(checkpoint)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        disarm_checkpoint(checkpoint)
        if runner.cfg.get('resume'):  # or MMEngine warns that the description we left out differs
            checkpoint['meta']['dataset_meta'] = runner.train_dataloader.dataset.metainfo

    def _save_best_checkpoint(self, runner: Runner, metrics: dict[str, Any]) -> None:
        self.file_backend = backend = _LateRemoval()
        super()._save_best_checkpoint(runner, metrics)
        for path in backend.expired:
            if not path.name.endswith(self.filename_tmpl.format(runner.epoch)):
                path.unlink(missing_ok=True)

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        steps = [*(s for s in runner.message_hub.get_info('saved_steps', []) if s != step), step]
        expired = steps[: -self.max_keep_ckpts] if self.max_keep_ckpts > 0 else []
        runner.message_hub.update_info('saved_steps', steps[len(expired) :])
        name = self.filename_tmpl.format(step)
        self.last_ckpt = str(Path(self.out_dir, name).absolute())
        runner.save_checkpoint(
            self.out_dir,
            name,
            save_optimizer=self.save_optimizer,
            save_param_scheduler=self.save_param_scheduler,
            meta=meta,
            by_epoch=self.by_epoch,
            backend_args=self.backend_args,
        )
        if is_main_process():
            self.file_backend.put(self.last_ckpt.encode(), Path(runner.work_dir, 'last_checkpoint'))
            for old in expired:
                Path(self.out_dir, self.filename_tmpl.format(old)).unlink(missing_ok=True)
