import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile('quick', derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile('quick')

ROOT = Path(__file__).parents[1]
_REAL_DATA = os.environ.get('MMHANDLIFT_DATA')


@pytest.fixture(scope='session', autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('MMHANDLIFT_CACHE', str(tmp_path_factory.mktemp('cache')))
        yield


@pytest.fixture(scope='session')
def real_data():
    if not _REAL_DATA or not Path(_REAL_DATA).is_dir():
        pytest.skip('MMHANDLIFT_DATA does not name a folder of real samples')
    return Path(_REAL_DATA).resolve()


@pytest.fixture(scope='session')
def shared():
    """The folder beside the checkout that holds example files and those of earlier releases."""
    if not (ROOT.parent / 'shared' / 'stored').is_dir():
        pytest.skip('there is no ../shared')
    return ROOT.parent / 'shared'


@pytest.fixture
def mmpose_scope():
    from mmengine.registry import init_default_scope

    import mmhandlift.plugin  # noqa: F401

    init_default_scope('mmpose')


@pytest.fixture(scope='session')
def fake_data(tmp_path_factory):
    """A data folder with 6 + 3 RHD samples, and one frame of every STB sequence."""
    from fakes import write_rhd, write_stb

    from mmhandlift.datasets.stb import SPLITS

    root = tmp_path_factory.mktemp('data')
    write_rhd(root / 'rhd' / 'RHD_published_v2', 'training', 6)
    write_rhd(root / 'rhd' / 'RHD_published_v2', 'evaluation', 3, seed=1)
    write_stb(root / 'stb', SPLITS['train'] + SPLITS['test'])
    return root


def _with_random_weights(config, folder):
    import torch
    from mmengine import Config, DefaultScope
    from mmpose.registry import MODELS

    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope('mmpose'):
        model = MODELS.build(Config.fromfile(config).model)
    torch.save(dict(state_dict=model.state_dict()), folder / 'random.pth')
    return config, folder / 'random.pth'


@pytest.fixture(scope='session')
def tiny_pose(tmp_path_factory):
    """The paths of a pose config and of random weights for it."""
    config = ROOT / 'tests' / 'configs' / 'tiny_rhd_stb.py'
    return _with_random_weights(config, tmp_path_factory.mktemp('pose'))


@pytest.fixture(scope='session')
def tiny_finder(tmp_path_factory):
    """The paths of a finder config and of random weights for it."""
    config = ROOT / 'configs' / 'imagenet_finder.py'
    return _with_random_weights(config, tmp_path_factory.mktemp('finder'))
