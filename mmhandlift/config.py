"""Reading a config file."""

from pathlib import Path
from typing import TYPE_CHECKING

from mmhandlift.errors import InputError
from mmhandlift.extras import require_train_extra

if TYPE_CHECKING:
    from mmengine.config import Config


def read_config(path: str | Path, with_imports: bool = True) -> Config:
    """A config with its bases merged. Its ``custom_imports`` load PyTorch, so they can be left."""
    require_train_extra(f'the config {path}')
    from mmengine.config import Config

    if not Path(path).is_file():
        raise InputError(f'{path}: no such file')
    try:
        config = Config.fromfile(path, import_custom_modules=with_imports)
    # A config is a program, which may fail in any way.
    except Exception as error:
        raise InputError(f'{path}: cannot read the config: {error}') from error
    if not isinstance(config.get('model'), dict):
        raise InputError(f'{path}: the config has no model')
    return config
