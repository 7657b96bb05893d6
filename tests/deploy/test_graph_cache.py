import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mmhandlift.deploy import cache
from mmhandlift.inference.network import ModelFiles


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv('MMHANDLIFT_CACHE', str(tmp_path / 'cache'))
    (tmp_path / 'base.py').write_text('model = dict(width=1)')
    (tmp_path / 'a.py').write_text("_base_ = ['base.py']")
    (tmp_path / 'a.pth').write_bytes(b'one')
    return ModelFiles.of('pose', tmp_path / 'a.py', tmp_path / 'a.pth')


@pytest.fixture
def exports(monkeypatch):
    made = []

    def export(files):
        made.append(files.weights.read_bytes())
        return made[-1]

    monkeypatch.setattr('mmhandlift.deploy.export.export', export)
    return made


def test_the_key_follows_the_weights_and_the_configs_bases(files, exports, tmp_path):
    assert cache.cached_graph(files) == cache.cached_graph(files) == b'one'
    before = files.weights.stat()
    files.weights.write_bytes(b'two')
    os.utime(files.weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cache.cached_graph(files) == b'two'
    (tmp_path / 'base.py').write_text('model = dict(width=2)')
    cache.cached_graph(files)
    assert exports == [b'one', b'two', b'two']


def test_the_graphs_least_lately_used_go(files, exports, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, 'MAX_GRAPHS', 2)
    for weights in (b'a', b'b', b'a', b'c', b'a'):
        for path in tmp_path.glob('cache/graphs/*'):
            os.utime(path, (0, path.stat().st_mtime - 10))
        files.weights.write_bytes(weights)
        cache.cached_graph(files)
    assert exports == [b'a', b'b', b'c']
    assert sorted(path.read_bytes() for path in tmp_path.glob('cache/graphs/*')) == [b'a', b'c']


def test_two_that_export_at_once_leave_one_whole_graph(files, tmp_path, monkeypatch):
    both, graph = threading.Barrier(2, timeout=60), bytes(10**6)
    monkeypatch.setattr('mmhandlift.deploy.export.export', lambda _: (both.wait(), graph)[1])
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(cache.cached_graph, [files] * 2)) == [graph] * 2
    assert [path.read_bytes() for path in (tmp_path / 'cache/graphs').iterdir()] == [graph]


@pytest.mark.usefixtures('exports')
def test_a_cache_that_cannot_be_written_is_only_slow(files, tmp_path):
    (tmp_path / 'cache').touch()
    with pytest.warns(UserWarning, match='MMHANDLIFT_CACHE'):
        assert cache.cached_graph(files) == b'one'
