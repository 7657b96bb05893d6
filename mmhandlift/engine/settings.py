"""What a run's config takes from the machine and from its work folder."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from mmhandlift.machine import usable_cores

if TYPE_CHECKING:
    from mmengine.config import Config

_CORES_A_WORKER = 4


def fit_workers(cfg: Config) -> None:
    """Leave a CPU's cores to PyTorch, whose threads would otherwise spin against the loaders."""
    from mmengine.device import get_device

    from mmhandlift.datasets.mix import LANES

    most = usable_cores() // (_CORES_A_WORKER if get_device() == 'cpu' else 1)
    for loader in filter(None, (cfg.get(f'{use}_dataloader') for use in ('train', 'val', 'test'))):
        workers = min(loader.get('num_workers', 0), most)
        sources = filter(None, loader['dataset'].get('sources', {}).values())
        if workers and any(source.get('repeats', 1) > 1 for source in sources):
            workers = max(count for count in range(1, workers + 1) if LANES % count == 0)
        loader['num_workers'] = workers
        if not workers:
            loader['persistent_workers'] = False


def resume_from(cfg: Config, checkpoint: str) -> None:
    """With nothing to resume from yet, the run starts as it would have, from its `load_from`."""
    path = _latest(Path(cfg.work_dir)) if checkpoint == 'latest' else checkpoint
    if path:
        cfg.resume, cfg.load_from = True, str(path)
    else:
        cfg.resume = False
        print(f'{cfg.work_dir} has no checkpoint, so this run starts from the beginning.')


def _latest(work_dir: Path) -> Path | None:
    """The recorded checkpoint or, where the record was lost or is stale, the furthest one."""
    record = work_dir / 'last_checkpoint'
    recorded = Path(record.read_text(encoding='utf-8').strip() if record.is_file() else '')
    names = (re.fullmatch(r'(?:epoch|iter)_(\d+)\.pth', path.name) for path in work_dir.glob('*'))
    numbered = sorted(filter(None, names), key=lambda match: -int(match[1]))
    # The work folder may have moved since the path was recorded.
    paths = [work_dir / recorded.name, *(work_dir / match[0] for match in numbered), recorded]
    return next(filter(Path.is_file, paths), None)
