import os
from pathlib import Path

import pytest

from mmhandlift.media.sources import Source, list_sources
from mmhandlift.sinks.names import name_sources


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
    assert name_sources(sources, lambda *_: False) == names


def test_long_names_leave_room_for_a_suffix():
    sources = [Source('picture', Path(first + '手' * 82 + '.jpg'), '') for first in 'ab']
    names = name_sources(sources, lambda *_: False)
    assert len(set(names)) == 2
    assert all(len(os.fsencode(f'{name}.hand_1000.bvh')) <= 255 for name in names)


def test_a_recording_never_takes_the_name_of_an_earlier_one():
    assert name_sources(list_sources('webcam'), lambda name, _: name == 'webcam') == ['webcam_2']
