import json

import pytest

from mmhandlift.engine import scripts
from mmhandlift.media.pictures import read_picture


@pytest.fixture(autouse=True)
def _data(fake_data, monkeypatch):
    monkeypatch.setenv('MMHANDLIFT_DATA', str(fake_data))


def test_each_run_gets_the_test_scripts_scores_and_its_figures(tiny_pose, tmp_path, capsys):
    run, out = [str(path) for path in tiny_pose], tmp_path / 'out'
    scripts.score([*run, '--work-dir', str(tmp_path), '--out', str(tmp_path / 'alone.json')])
    scripts.compare([*run, *run, '--out-dir', str(out), '--examples', '1'])
    report = json.loads((out / 'scores.json').read_text())
    assert list(report) == ['tiny_rhd_stb_1', 'tiny_rhd_stb_2']
    scores = report['tiny_rhd_stb_2']['scores']
    flat = {
        f'{source}/{name}': value for source in scores for name, value in scores[source].items()
    }
    assert flat == pytest.approx(json.loads((tmp_path / 'alone.json').read_text()))
    table = (out / 'table.md').read_text()
    assert f'| tiny_rhd_stb_1 | stb | {scores["stb"]["epe_mean_px"]:.4g} |' in table
    assert table in capsys.readouterr().out
    # The stem's two convolutions alone take this many.
    assert report['tiny_rhd_stb_1']['multiply_adds_g'] > (128**2 * 27 + 64**2 * 576) * 64 / 1e9
    pictures = [read_picture(path) for path in out.glob('*.png')]
    assert len(pictures) == 5
    assert all(picture.std() > 5 for picture in pictures)


def test_a_misfit_in_the_last_run_is_named_before_any_is_scored(tiny_pose, tiny_finder, tmp_path):
    runs = [*tiny_pose, tiny_pose[0], tiny_finder[1]]
    with pytest.raises(SystemExit, match=r'random\.pth and the config do not fit'):
        scripts.compare([*map(str, runs), '--out-dir', str(tmp_path)])
    assert not list(tmp_path.iterdir())
