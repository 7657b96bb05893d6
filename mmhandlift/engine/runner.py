"""MMEngine's runner, with CPU processes, a guarded work folder and safe checkpoints."""

import glob
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from mmhandlift.compat import start_cpu_processes
from mmhandlift.errors import InputError
from mmhandlift.files import atomic_text
from mmhandlift.models.loading import load_weights


class HandRunner(Runner):
    """Nothing in a checkpoint is run, and one that cannot be used is named with the cause."""

    @classmethod
    def from_cfg(cls, cfg: Config) -> HandRunner:
        if cfg.get('launcher', 'none') != 'none' and get_device() == 'mps':
            raise InputError("Processes cannot share Apple's GPU, so leave out --launcher.")
        start_cpu_processes(cfg)
        return super().from_cfg(cfg)

    def build_message_hub(self, message_hub: Any = None) -> Any:
        """MMEngine names it by the second, so two quick runs would share their best score."""
        return super().build_message_hub(message_hub or dict(name=uuid.uuid4().hex))

    def dump_config(self) -> None:
        """MMEngine would replace any file of the config's name, so `train` saves it instead."""

    def train(self) -> Any:
        with ExitStack() as stack:
            if self.rank == 0:
                try:
                    # The system releases it when the process ends, however that happens.
                    stack.enter_context(FileLock(Path(self.work_dir, 'run.lock'), timeout=0))
                except Timeout:
                    raise InputError(
                        f'Another run is training in {self.work_dir}. Wait for it to end, or give '
                        'this one its own --work-dir.'
                    ) from None
                self._save_config()
            return super().train()

    def _save_config(self) -> None:
        """Save it with the logs, and in the work folder unless a file of the user's is there."""
        source = Path(self.cfg.filename or 'config.py')
        top, paths = Path(self.work_dir, source.name), [Path(self.log_dir, source.name)]
        if not top.exists() or (top.resolve() != source.resolve() and _is_saved_copy(top)):
            paths.append(top)
        else:
            self.logger.info(f"{top} is left as it is. This run's settings are in {paths[0]}.")
        text = self.cfg.dump()
        for path in paths:
            with atomic_text(path) as file:
                file.write(text)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        model = self.model.module if is_model_wrapper(self.model) else self.model
        # Only a run that trains has initialised its model.
        checkpoint = load_weights(model, filename, to_train=model.is_init and not self._resume)
        if self._resume and not checkpoint.keys() >= {'meta', 'message_hub', 'optimizer'}:
            raise InputError(f'{filename} has no run to resume. Start from it with load_from=.')
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        self._has_loaded = True
        self.logger.info(f'Loaded {filename}')
        return checkpoint


def _is_saved_copy(path: Path) -> bool:
    """Whether an earlier run's logs hold the same text, so that replacing it loses nothing."""
    copies = (
        *path.parent.glob(f'*/{glob.escape(path.name)}'),
        *path.parent.glob('*/vis_data/config.py'),
    )
    return path.read_bytes() in map(Path.read_bytes, copies)
