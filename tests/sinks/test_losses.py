"""Ways in which 0.1.0 destroyed files, through no more than that release's interface."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from importlib import import_module
from itertools import islice

import numpy as np
import pytest

from mmhandlift import HandInferencer
from mmhandlift.errors import InputError
from mmhandlift.media.pictures import write_picture
from mmhandlift.media.video import VideoWriter

inferencer = cache(HandInferencer)


def call(inputs, mark=0, **options):
    """A quick call, whose results can be told apart by the x1 of their box."""
    return inferencer()(inputs, bboxes=[mark, 0, 60, 40], max_looks=1, **options)


def grey(level):
    return np.full((48, 64, 3), level, np.uint8)


def marks(folder):
    firsts = {path.stem: json.loads(path.read_text())[0] for path in folder.glob('*.json')}
    return {name: each.get('instances', [each])[0]['bbox'][0] for name, each in firsts.items()}


@pytest.fixture
def clip(tmp_path):
    with VideoWriter.open(tmp_path / 'clip.mp4', 30) as video:
        for n in range(12):
            video.write(n / 30, grey(n))
    return tmp_path / 'clip.mp4'


def overlapping_calls(out, barrier, worker):
    for mark in range(worker, 8, 2):
        calls = [
            call(grey(mark), mark, pred_out_dir=out / 'arrays'),
            call([grey(mark)] * 2, mark, pred_out_dir=out / 'frames', fps=30),
        ]
        barrier.wait(20)
        for results in calls:
            list(results)


@pytest.mark.parametrize('executor', [ThreadPoolExecutor, ProcessPoolExecutor])
def test_overlapping_calls_all_keep_their_results(tmp_path, executor):
    work = import_module('sinks.test_losses').overlapping_calls  # a name that processes can import
    with multiprocessing.Manager() as manager, executor(2) as pool:
        list(pool.map(partial(work, tmp_path, manager.Barrier(2)), range(2)))
    for folder in ('arrays', 'frames'):
        assert sorted(marks(tmp_path / folder).values()) == list(range(8))


@pytest.mark.parametrize('moved', ['nothing', 'the results'])
def test_another_picture_of_the_same_name_keeps_the_first_ones_results(tmp_path, moved):
    write_picture(path := tmp_path / 'IMG_1.jpg', grey(50))
    list(call(path, 1, pred_out_dir=(out := tmp_path / 'out')))
    if moved == 'the results':
        out, path = out.rename(tmp_path / 'moved'), tmp_path / 'card' / 'IMG_1.jpg'
    write_picture(path, grey(200))
    for mark in (2, 3):
        list(call(path, mark, pred_out_dir=out))
        assert marks(out) == {'IMG_1': 1, 'IMG_1_2': mark}


def test_a_users_table_is_refused(tmp_path):
    (table := tmp_path / 'people.csv').write_text('name,age')
    with pytest.raises(InputError, match=r'people\.csv: it exists already'):
        list(call(grey(0), csv=table))
    assert table.read_text() == 'name,age'
    assert list(tmp_path.iterdir()) == [table]


def test_a_users_video_is_kept_once_our_json_exists(tmp_path, clip):
    (own := tmp_path / 'films' / 'clip.mp4').parent.mkdir()
    own.write_text('their own')
    list(call(clip, pred_out_dir=tmp_path / 'out'))
    list(call(clip, pred_out_dir=tmp_path / 'out', vis_out_dir=own.parent))
    assert own.read_bytes() == b'their own'
    assert own.with_stem('clip_2').exists()


def test_an_interrupted_run_is_kept_unless_it_would_replace_more(tmp_path, clip):
    out = tmp_path / 'out'

    def frames_kept(wanted):
        results = call(clip, pred_out_dir=out, bvh_out_dir=out, csv=out / 'a.csv')
        list(islice(results, wanted))
        results.close()
        assert sorted(p.name for p in out.glob('[!.]*')) == [
            'a.csv',
            'clip.hand_0.bvh',
            'clip.json',
        ]
        count = len(json.loads((out / 'clip.json').read_text()))
        assert len((out / 'a.csv').read_text().splitlines()) == 1 + count
        assert f'Frames: {count}\n' in (out / 'clip.hand_0.bvh').read_text()
        return count

    assert frames_kept(None) == 12
    assert frames_kept(3) == 12
    out = tmp_path / 'first runs'
    assert [frames_kept(wanted) for wanted in (3, 5, 2, None)] == [3, 5, 5, 12]


@pytest.mark.parametrize('inputs', ['a stream', 'a list', 'another clip at that path'])
def test_an_interrupted_run_on_other_frames_loses_neither_table(tmp_path, clip, inputs):
    frames, table = [grey(n) for n in range(12)], tmp_path / 'a.csv'

    def results():
        if inputs == 'another clip at that path':
            return call(clip, csv=table)
        return call(iter(frames) if inputs == 'a stream' else frames, csv=table, fps=30)

    list(results())
    with VideoWriter.open(clip, 30) as video:
        for n in range(5):
            video.write(n / 30, grey(200))
    list(islice(stopped := results(), 3))
    with pytest.warns(UserWarning, match=r'a_2\.csv'):
        stopped.close()
    rows = {path.name: len(path.read_text().splitlines()) - 1 for path in tmp_path.glob('*.csv')}
    assert rows == {'a.csv': 12, 'a_2.csv': 3}
