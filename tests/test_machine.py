import pytest

from mmhandlift.machine import usable_cores


@pytest.mark.parametrize(
    ('files', 'cores'),
    [
        ({}, 64),
        ({'cpu.max': 'max 100000\n'}, 64),
        ({'cpu.max': '200000 100000\n'}, 2),
        ({'cpu.max': '50000 100000\n'}, 1),
        ({'cpu.max': '9000000 100000\n'}, 64),
        ({'cpu/cpu.cfs_quota_us': '-1\n', 'cpu/cpu.cfs_period_us': '100000\n'}, 64),
        ({'cpu/cpu.cfs_quota_us': '250000\n', 'cpu/cpu.cfs_period_us': '100000\n'}, 3),
    ],
)
def test_a_containers_quota_limits_the_cores(files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr('os.process_cpu_count', lambda: 64)
    (tmp_path / 'cpu').mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores
