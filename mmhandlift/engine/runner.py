"""MMEngine's runner, with CPU processes and our way of reading checkpoints."""

from typing import Any

from mmengine.config import Config
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from mmhandlift.compat import start_cpu_processes
from mmhandlift.errors import InputError
from mmhandlift.models.loading import load_weights


class HandRunner(Runner):
    """Nothing in a checkpoint is run, and one that cannot be used is named with the cause."""

    @classmethod
    def from_cfg(cls, cfg: Config) -> HandRunner:
        start_cpu_processes(cfg)
        return super().from_cfg(cfg)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        model = self.model.module if is_model_wrapper(self.model) else self.model
        checkpoint = load_weights(model, filename)
        if self._resume and not checkpoint.keys() >= {'meta', 'message_hub', 'optimizer'}:
            raise InputError(f'{filename} has no run to resume. Start from it with load_from=.')
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        self._has_loaded = True
        self.logger.info(f'Loaded {filename}')
        return checkpoint
