from unittest import mock

import pytest


@pytest.fixture(scope='module', autouse=True)
def _quick_runners():
    """MMEngine describes the machine, and formats the config with yapf, for every run's log."""
    with (
        mock.patch('mmengine.runner.runner.collect_env', dict),
        mock.patch('mmengine.config.config.FormatCode', lambda text, **_: (text, False)),
    ):
        yield
