from pathlib import Path

import pytest

from mmhandlift.errors import InputError
from mmhandlift.media.sources import list_sources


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
