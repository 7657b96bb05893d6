import wave
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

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


BGR = np.random.default_rng(0).integers(0, 255, (16, 24, 3), np.uint8)
PNG = cv2.imencode('.png', BGR)[1].tobytes()


def test_a_folder_is_read_by_content_and_its_other_files_are_counted(tmp_path):
    others = {
        'notes.txt': b'FFmpeg would play this text as a video.\n' * 200,
        'labels.json': b'{"images": []}',
        'table.csv': b'a,b\n1,2\n',
        'logo.svg': b'<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg"></svg>',
        'weights.bin': np.random.default_rng(0).bytes(64_000),
        'data.h5': b'\x89HDF\r\n\x1a\n' + bytes(100),
        'empty': b'',
    }
    for name, content in {**others, 'picture': PNG, 'picture.dat': PNG, '.hidden': b''}.items():
        (tmp_path / name).write_bytes(content)
    with wave.open(str(tmp_path / 'sound.wav'), 'w') as sound:
        sound.setparams((1, 2, 8000, 0, 'NONE', ''))
        sound.writeframes(bytes(8000))
    page = Image.fromarray(BGR[..., ::-1])
    page.save(tmp_path / 'pages.tiff', save_all=True, append_images=[page.rotate(180)])
    skipped = []
    sources = list_sources(tmp_path, on_skip=skipped.append)
    assert [source.path.name for source in sources] == ['pages.tiff', 'picture', 'picture.dat']
    assert all((source.read() == BGR).all() for source in sources)
    assert {path.name for path in skipped} == {*others, 'sound.wav'}


def test_one_missing_input_among_several_fails_alone(tmp_path):
    (tmp_path / 'a.png').write_bytes(PNG)
    inputs = [tmp_path / 'no.png', tmp_path / 'a.png', tmp_path / '*.gif']
    missing, there, unmatched = list_sources(inputs)
    assert (there.read() == BGR).all()
    for source, cause in [(missing, r'no\.png: no such file'), (unmatched, 'no picture')]:
        assert source.listed
        with pytest.raises(InputError, match=cause):
            source.read()
    for alone, fps in [(inputs[0], None), (inputs[:2], 30)]:
        with pytest.raises(InputError, match='no such file'):
            list_sources(alone, fps)


def test_every_kind_of_picture_in_memory():
    rgb = BGR[..., ::-1]
    values = [rgb, Image.fromarray(rgb), PNG, bytearray(PNG), memoryview(PNG)]
    for value in values:
        [source] = list_sources(value, color='rgb')
        assert (source.read() == BGR).all()
    with list_sources(iter(values), 30, 'rgb')[0].open() as clip:
        assert [(image == BGR).all() for _, image in clip.frames] == [True] * 5
