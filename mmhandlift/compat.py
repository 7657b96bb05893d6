"""Every repair to the upstream stack, each with its reason. Nothing here edits an installed file.

Upstream packages are imported inside the functions, because `mmcv_ops_spec` runs in the middle of
their own imports.
"""

from collections.abc import Callable
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any
from unittest import mock


def mmcv_ops_spec() -> ModuleSpec:
    """A stand-in for ``mmcv._ext``, which mmpose and mmdet import and mmcv-lite lacks.

    ``mmhandlift.pth`` asks for it last of all finders, so a compiled mmcv always wins, and a script
    may import mmpose before this package.
    """
    import importlib.util
    import pkgutil

    vars(pkgutil).setdefault('find_loader', importlib.util.find_spec)
    return ModuleSpec('mmcv._ext', _MmcvOpsLoader())


class _MmcvOpsLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(nms=_nms, __getattr__=_missing_op)


def _nms(boxes: Any, scores: Any, iou_threshold: float, offset: int) -> Any:
    """The one op that common detectors need. `offset` 1 counts a box's last row and column."""
    from torchvision.ops import nms

    return nms(boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold)


def _missing_op(name: str) -> Callable[..., None]:
    if name.startswith('__'):  # `inspect` and others probe modules for these
        raise AttributeError(name)

    def refuse(*args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f'This model needs the compiled mmcv op {name!r}, which mmcv-lite lacks. Run '
            '`pip uninstall mmcv-lite`, then `pip install --no-build-isolation mmcv==2.1.0`.'
        )

    return refuse


def start_cpu_processes(cfg: Any) -> None:
    """Let a launcher work without a GPU. With one, or with no launcher, this does nothing.

    MMEngine's launchers select a CUDA device whatever the backend, and it gives DDP a device index,
    which a model on the CPU refuses.
    """
    from mmengine.device import get_device
    from mmengine.dist import init_dist

    if cfg.launcher == 'none' or get_device() != 'cpu':
        return
    with mock.patch('torch.cuda.set_device'):
        init_dist(cfg.launcher, **{**cfg.env_cfg.dist_cfg, 'backend': 'gloo'})
    cfg.model_wrapper_cfg = dict(
        type='MMDistributedDataParallel', device_ids=None, broadcast_buffers=False
    )


def make_checkpoint_plain(checkpoint: dict[str, Any]) -> None:
    """Leave only tensors and built-in values, which ``torch.load`` reads without running code.

    MMEngine stores NumPy arrays and log buffers, so torch 2.6 and later refuse its checkpoints. The
    logs are in the log files, and MMPose rebuilds the dataset's description from the config.
    """
    hub = checkpoint['message_hub']
    checkpoint['meta'].pop('dataset_meta', None)
    hub['log_scalars'] = {}
    hub['runtime_info'] = {
        key: _plain(value) for key, value in hub['runtime_info'].items() if key != 'dataset_meta'
    }
    hub['resumed_keys'] = dict.fromkeys(hub['runtime_info'], True)
    checkpoint['meta']['seed'] = _plain(checkpoint['meta']['seed'])


def disarm_checkpoint(checkpoint: dict[str, Any]) -> None:
    """Drop the entry that ``Runner.resume`` would run as Python."""
    checkpoint.get('meta', {}).pop('config', None)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, 'tolist') else value
