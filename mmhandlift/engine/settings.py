"""What a run's config takes from the machine and from its work folder."""

from pathlib import Path

from mmengine.config import Config

from mmhandlift.machine import usable_cores

_CORES_A_WORKER = 4


def fit_workers(cfg: Config) -> None:
    """Leave a CPU's cores to PyTorch, whose threads would otherwise spin against the loaders."""
    from mmengine.device import get_device

    most = usable_cores() // (_CORES_A_WORKER if get_device() == 'cpu' else 1)
    for loader in filter(None, (cfg.get(f'{use}_dataloader') for use in ('train', 'val', 'test'))):
        loader['num_workers'] = min(loader.get('num_workers', 0), most)
        if not loader['num_workers']:
            loader['persistent_workers'] = False


def resume_from(cfg: Config, checkpoint: str) -> None:
    """With nothing to resume from yet, the run starts as it would have, from its `load_from`."""
    if checkpoint == 'latest':
        record = Path(cfg.work_dir, 'last_checkpoint')
        if not record.is_file():
            print(f'{cfg.work_dir} has no checkpoint, so this run starts from the beginning.')
            return
        # The work folder may have moved since the path was recorded.
        recorded = Path(record.read_text(encoding='utf-8').strip())
        beside = record.with_name(recorded.name)
        checkpoint = str(beside if beside.is_file() else recorded)
    cfg.resume, cfg.load_from = True, checkpoint
