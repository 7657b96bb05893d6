import argparse
import inspect
import json
from functools import partial

import pytest

from mmhandlift import HandInferencer
from mmhandlift.cli import main
from mmhandlift.cli import predict as predict_command
from mmhandlift.media.pictures import write_picture


@pytest.fixture
def photo(oracle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stand_in = partial(HandInferencer, **oracle.networks)
    monkeypatch.setattr('mmhandlift.inferencer.HandInferencer', stand_in)
    write_picture('in/a.png', oracle.picture(oracle.hand(120)))
    return 'in/a.png'


def test_the_flags_are_the_keywords():
    parser = argparse.ArgumentParser()
    predict_command.add_arguments(parser)
    flags = {action.dest for action in parser._actions} - {'help', 'inputs', 'quiet'}
    keywords = set(inspect.signature(HandInferencer).parameters)
    assert flags == keywords - {'return_vis', 'show_progress', 'on_error', 'on_skip', 'color'}


def test_with_no_place_to_write_it_prints_what_the_api_gives(photo, hands_of, capsys):
    flags = '--bbox 90 50 150 120 --intrinsics 300 310 127 97 --bone-length 35 --mirrored'
    assert main(['predict', photo, *flags.split()]) == 0
    options = {'intrinsics': (300, 310, 127, 97), 'bone_length': 35, 'mirrored': True}
    [hands] = hands_of(photo, bboxes=[90, 50, 150, 120], **options)
    assert json.loads(capsys.readouterr().out) == {'source': photo, 'instances': hands}


def test_bad_files_are_reported_and_the_rest_are_done(photo, tmp_path, capsys):
    for name in ('0.jpg', '1.mp4', 'notes.txt'):
        (tmp_path / 'in' / name).write_text('neither a picture nor a video')
    assert main(['predict', 'missing.jpg', 'in', '--out-dir=out', '--bvh-out-dir=out']) == 1
    out, err = capsys.readouterr()
    assert [line.split(': ')[1] for line in err.splitlines()[:3]] == [
        'missing.jpg',
        'in/0.jpg',
        'in/1.mp4',
    ]
    assert out == 'Pictures: 1, hands: 1, files skipped: 1, inputs failed: 3. Results are in out\n'
    assert sorted(path.name for path in tmp_path.glob('out/[pv]*/*')) == ['a.jpg', 'a.json']


@pytest.mark.parametrize(
    'words', ['missing.jpg', 'in --bbox 9 9 1 1', 'in --out-dir in/a.png', 'in --vis-out-dir in']
)
@pytest.mark.usefixtures('photo')
def test_a_mistake_gets_one_line(words, capsys):
    assert main(['predict', *words.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith('mmhandlift: ')


def test_a_users_table_is_replaced_only_with_overwrite(photo, tmp_path, capsys):
    (tmp_path / 'people.csv').write_text('name,age')
    assert main(['predict', photo, '--csv', 'people.csv']) == 1
    assert '--overwrite' in capsys.readouterr().err
    assert (tmp_path / 'people.csv').read_text() == 'name,age'
    assert main(['predict', photo, '--csv', 'people.csv', '--overwrite']) == 0
    assert (tmp_path / 'people.csv').read_text().startswith('source,')
