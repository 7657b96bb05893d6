"""Every repair to the upstream stack, each with its reason. Nothing here edits an installed file.

The start-up hook calls `find_spec` for each of OpenMMLab's modules, so the repairs also serve
MMPose's own scripts. That happens in the middle of their imports, which is why upstream packages
are imported inside the functions here.
"""

import importlib.util
from collections.abc import Callable, Sequence
from functools import wraps
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest import mock


def find_spec(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    """How to load a module that needs a repair. Any other gets None, and is imported as usual."""
    if name == 'mmcv._ext':
        # mmpose and mmdet import it, and mmcv-lite lacks it. A compiled mmcv keeps its own.
        return PathFinder.find_spec(name, path) or ModuleSpec(name, _MmcvOpsLoader())
    spec = PathFinder.find_spec(name, path) if name in _REPAIRS else None
    if spec and spec.origin:
        spec.loader = _RepairingLoader(name, spec.origin)
    return spec


class _RepairingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _REPAIRS[module.__name__](module)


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


def _replace(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
    """Put the decorated function in a method's place. It gets that method before ``self``."""

    def install(repaired: Callable[..., Any]) -> None:
        stock = getattr(owner, name)
        setattr(owner, name, wraps(stock)(lambda *args, **kw: repaired(stock, *args, **kw)))

    return install


def _find_loader(module: Any) -> None:
    """Python 3.14 has no ``pkgutil.find_loader``, which is all that these modules use of it."""
    module.pkgutil = SimpleNamespace(find_loader=importlib.util.find_spec)


def _circle_radius(module: Any) -> None:
    """The OpenCV backend calls ``int`` on a radius of shape (1,), which NumPy now refuses."""

    @_replace(module.OpencvBackendVisualizer, 'draw_circles')
    def draw_circles(stock: Any, self: Any, center: Any, radius: Any, *args: Any, **kw: Any) -> Any:
        if self.backend == 'opencv' and hasattr(radius, 'item'):
            radius = radius.item()
        return stock(self, center, radius, *args, **kw)


def _tostring_rgb(module: Any) -> None:
    """The 3D visualizer reads its figure through a method that matplotlib has dropped."""
    import numpy as np
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    def tostring_rgb(canvas: Any) -> bytes:
        return np.asarray(canvas.buffer_rgba())[..., :3].tobytes()

    FigureCanvasAgg.tostring_rgb = tostring_rgb  # type: ignore[attr-defined]


def _whole_image(module: Any) -> None:
    """A model gets the whole picture as its box both for want of a detector and on request.

    Our models search such a picture for hands, so they must be told of the request.
    """

    @_replace(module.BaseMMPoseInferencer, '_init_detector')
    def init_detector(stock: Any, self: Any, det_model: Any = None, *args: Any, **kw: Any) -> None:
        stock(self, det_model, *args, **kw)
        if det_model in ('whole_image', 'whole-image') and hasattr(self.model, 'finds_hands'):
            self.model.finds_hands = False


def _mpjpe(module: Any) -> None:
    """``MPJPE`` takes ``keypoints`` to be 3D, and fails on any file name but Human3.6M's."""

    @_replace(module.MPJPE, 'process')
    def process(stock: Any, self: Any, data_batch: Any, data_samples: Any) -> None:
        from mmhandlift.evaluation.mpjpe import for_mpjpe

        stock(self, data_batch, list(for_mpjpe(data_samples)))


_REPAIRS = {
    'mmcv.utils.ext_loader': _find_loader,
    'mmengine.utils.dl_utils.misc': _find_loader,
    'mmpose.apis.inferencers.base_mmpose_inferencer': _whole_image,
    'mmpose.evaluation.metrics.keypoint_3d_metrics': _mpjpe,
    'mmpose.visualization.local_visualizer_3d': _tostring_rgb,
    'mmpose.visualization.opencv_backend_visualizer': _circle_radius,
}


def start_cpu_processes(cfg: Any) -> None:
    """Let a launcher work without a GPU. With one, or with no launcher, this does nothing.

    MMEngine's launchers select a CUDA device whatever the backend, and it gives DDP a device index,
    which a model on the CPU refuses.
    """
    from mmengine.device import get_device
    from mmengine.dist import init_dist

    if cfg.get('launcher', 'none') == 'none' or get_device() != 'cpu':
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
