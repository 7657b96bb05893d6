import os
from pathlib import Path

import numpy as np
import pytest

from mmhandlift.media.sources import Source, list_sources
from mmhandlift.sinks.names import Names


def first_names(sources, folders=()):
    names = Names(sources, folders)
    return [next(names.of(source)) for source in sources]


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
    assert first_names(sources) == names


def test_long_names_leave_room_for_a_suffix():
    sources = [Source('picture', Path(first + '手' * 82 + '.jpg'), '') for first in 'ab']
    names = first_names(sources)
    assert len(set(names)) == 2
    assert all(len(os.fsencode(f'{name}.hand_1000.bvh')) <= 255 for name in names)


def test_a_name_moves_on_past_those_of_the_same_call():
    sources = [Source('picture', Path(path), path) for path in ('a.jpg', 'A_2.jpg')]
    names = Names(sources, []).of(sources[0])
    assert (next(names), next(names)) == ('a', 'a_3')


def test_arrays_take_the_first_free_numbers(tmp_path):
    (tmp_path / '1.hand_0.bvh').touch()
    sources = list_sources([np.zeros((2, 2), np.uint8)] * 2 + ['webcam'])
    assert first_names(sources, [tmp_path]) == ['0', '2', 'webcam']
