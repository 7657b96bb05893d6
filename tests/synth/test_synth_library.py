import cv2
import numpy as np
import pytest

from mmhandlift.errors import InputError
from mmhandlift.synth import Renderer
from mmhandlift.synth.lighting import sample_lamps

KINDS = 'skins', 'backgrounds', 'light_probes', 'poses'


@pytest.mark.parametrize('kind', KINDS)
def test_a_missing_or_empty_folder_is_named(tmp_path, kind):
    with pytest.raises(InputError, match='absent does not exist'):
        Renderer(**{kind: tmp_path / 'absent'})
    (tmp_path / 'notes.txt').write_text('')
    with pytest.raises(InputError, match='holds no'):
        Renderer(**{kind: tmp_path})


@pytest.mark.parametrize(
    ('kind', 'name'), list(zip(KINDS, ('a.png', 'a.jpg', 'a.npy', 'a.json'), strict=True))
)
def test_a_broken_file_is_named(tmp_path, kind, name):
    (tmp_path / name).write_text('broken')

    def render():
        renderer = Renderer(**{kind: tmp_path})
        for seed in range(20):
            renderer.render_crop(seed, 32)

    with pytest.raises(InputError, match=name):
        render()


def test_normal_maps_are_not_skins(tmp_path):
    for name in ('a.png', 'a_NRM.png', 'a_SPEC.png'):
        cv2.imwrite(str(tmp_path / name), np.full((30, 50, 3), (90, 120, 180), np.uint8))
    renderer = Renderer(skins=tmp_path)
    assert [path.name for path in renderer.library.skins] == ['a.png']
    scene = renderer.render_crop(0, 32)
    blue, _, red = scene.image[scene.mask == 1].mean(axis=0)
    assert red > blue


def test_backgrounds_come_from_the_folder(tmp_path):
    (tmp_path / 'inner').mkdir()
    cv2.imwrite(str(tmp_path / 'inner/green.png'), np.full((9, 14, 3), (0, 200, 0), np.uint8))
    renderer = Renderer(backgrounds=tmp_path, faults=False)
    colours = [renderer.render_hands([], seed, (32, 32)).image.mean((0, 1)) for seed in range(40)]
    assert np.mean([green > 1.5 * max(blue, red) for blue, green, red in colours]) > 0.4


def test_a_probes_sun_becomes_the_first_lamp(tmp_path):
    probe = np.full((32, 64, 3), 0.1, np.float32)
    probe[7:9, 20:22] = 300
    np.save(tmp_path / 'sky.npy', probe)
    rng = np.random.default_rng(0)
    downs = [sample_lamps(rng, [tmp_path / 'sky.npy'], np.eye(3))[0, 1] for _ in range(40)]
    assert np.isclose(downs, -np.sqrt(0.5), atol=0.03).mean() > 0.4
