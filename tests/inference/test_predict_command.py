import argparse
import dataclasses
import inspect
import json

import pytest

from mmhandlift import HandInferencer
from mmhandlift.cli import main
from mmhandlift.cli import predict as predict_command
from mmhandlift.media.pictures import write_picture
from mmhandlift.options import Options


@pytest.fixture
def photo(oracle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_picture('in/a.png', oracle.picture(oracle.hand(120)))
    return 'in/a.png'


def test_the_flags_are_the_keywords():
    parser = argparse.ArgumentParser()
    predict_command.add_arguments(parser)
    flags = {action.dest for action in parser._actions} - {'help', 'inputs', 'quiet'}
    keywords = {field.name for field in dataclasses.fields(Options)}
    keywords |= set(inspect.signature(HandInferencer).parameters)
    assert flags == keywords - {'return_vis', 'show_progress', 'on_error'}


def test_with_no_place_to_write_it_prints_what_the_api_gives(photo, hands_of, capsys):
    flags = '--bbox 90 50 150 120 --intrinsics 300 310 127 97 --bone-length 35 --mirrored'
    assert main(['predict', photo, *flags.split()]) == 0
    options = {'intrinsics': (300, 310, 127, 97), 'bone_length': 35, 'mirrored': True}
    [hands] = hands_of(photo, bboxes=[90, 50, 150, 120], **options)
    assert json.loads(capsys.readouterr().out) == {'source': photo, 'instances': hands}


def test_bad_files_are_reported_and_the_rest_are_done(photo, tmp_path, capsys):
    for name in ('0.jpg', '1.mp4', 'notes.txt'):
        (tmp_path / 'in' / name).write_text('neither a picture nor a video')
    assert main(['predict', 'in', '--out-dir', 'out']) == 1
    out, err = capsys.readouterr()
    assert [line.split(': ')[1] for line in err.splitlines()[:2]] == ['in/0.jpg', 'in/1.mp4']
    assert out == 'Pictures: 1, hands: 1. Results are in out\n'
    assert sorted(path.name for path in tmp_path.glob('out/*/*')) == ['a.jpg', 'a.json']


@pytest.mark.parametrize(
    'words', ['missing.jpg', 'in --bbox 9 9 1 1', 'in --out-dir in/a.png', 'in --vis-out-dir in']
)
@pytest.mark.usefixtures('photo')
def test_a_mistake_gets_one_line(words, capsys):
    assert main(['predict', *words.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith('mmhandlift: ')
