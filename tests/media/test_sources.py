import os
from pathlib import Path

import pytest

from mmhandlift.errors import InputError
from mmhandlift.media.sources import Source, list_sources, name_sources


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        'd/f10.JPG',
        'd/f2.png',
        'd/v.MOV',
        'd/._f2.png',
        'd/notes.txt',
        'd/e.jpg/[1].png',
    ):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()


def labels(inputs):
    return [Path(source.label).name for source in list_sources(inputs)]


@pytest.mark.usefixtures('folder')
def test_folders_and_patterns_skip_stray_files_and_count_naturally():
    assert labels('d') == labels('d/*') == ['f2.png', 'f10.JPG', 'v.MOV']
    assert labels(['d/**/*.png', Path('d/e.jpg/[1].png')]) == ['[1].png', 'f2.png', '[1].png']
    assert labels(Path('d').glob('*.MOV')) == ['v.MOV']
    assert [source.kind for source in list_sources('d')] == ['picture', 'picture', 'video']


@pytest.mark.usefixtures('folder')
@pytest.mark.parametrize(
    ('inputs', 'fps', 'cause'),
    [('.', None, 'no picture or video'), ('d/*.gif', None, 'no picture'), ('d', 30, 'has its own')],
)
def test_inputs_that_give_nothing_to_do(inputs, fps, cause):
    with pytest.raises(InputError, match=cause):
        list_sources(inputs, fps)


@pytest.mark.parametrize(
    ('paths', 'names'),
    [
        (['x/a.jpg', 'y/b.c.png'], ['a', 'b.c']),
        (['x/a.jpg', 'x/a.png'], ['a_jpg', 'a_png']),
        (['top/x/a.jpg', 'top/y/a.jpg'], ['x_a', 'y_a']),
        (['a.jpg', 'A.jpg', 'a.jpg'], ['a', 'A_2', 'a_3']),
        (['a.jpg', 'a.png', 'a_jpg.png'], ['a_jpg_2', 'a_png', 'a_jpg']),
    ],
)
def test_names(paths, names):
    sources = [Source('picture', Path(path), path) for path in paths]
    assert name_sources(sources, on_disk=lambda name: name == 'a') == names


def test_long_names_leave_room_for_a_suffix():
    sources = [Source('picture', Path(first + '手' * 82 + '.jpg'), '') for first in 'ab']
    names = name_sources(sources, on_disk=lambda name: False)
    assert len(set(names)) == 2
    assert all(len(os.fsencode(f'{name}.hand_1000.bvh')) <= 255 for name in names)


def test_a_recording_never_takes_the_name_of_an_earlier_one():
    assert name_sources(list_sources('webcam'), lambda name: name == 'webcam') == ['webcam_2']
