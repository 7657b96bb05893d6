"""The scripts that score, and the files that they write."""

import json
from unittest import mock

import pytest
import torch

from mmhandlift.engine import comparison, scripts, show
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


@pytest.mark.parametrize('name', ['table.md', 'scores.json', 'pck.png', 'tiny_rhd_stb_stb.png'])
def test_a_comparison_stops_at_a_users_file_before_it_scores(tiny_pose, tmp_path, name):
    (tmp_path / name).write_text('mine')
    with (
        mock.patch.object(comparison, 'predict') as predict,
        pytest.raises(SystemExit, match=f'{name}: it exists already.*--overwrite'),
    ):
        scripts.compare([*map(str, tiny_pose), '--out-dir', str(tmp_path)])
    predict.assert_not_called()
    assert {path.name: path.read_text() for path in tmp_path.glob('[!.]*')} == {name: 'mine'}


def test_a_comparison_replaces_a_users_file_on_request_and_then_its_own(tiny_pose, tmp_path):
    (table := tmp_path / 'table.md').write_text('mine')
    command = [*map(str, tiny_pose), '--out-dir', str(tmp_path), '--examples', '1']
    for flags, source in ((['--overwrite'], 'rhd'), ([], 'stb')):
        scripts.compare([*command, '--dataset', source, *flags])
        assert f'| tiny_rhd_stb | {source} |' in table.read_text()


def test_scores_never_replace_a_checkpoint(tiny_pose):
    with pytest.raises(SystemExit, match=r'must end in \.json'):
        scripts.score([*map(str, tiny_pose), '--out', str(tiny_pose[1]), '--overwrite'])


@pytest.mark.parametrize(
    ('option', 'value', 'name'),
    [('--out', 'prices.json', 'prices.json'), ('--show-dir', '.', 'rhd_000000.jpg')],
)
def test_scoring_replaces_a_users_file_only_on_request(
    tiny_pose, tmp_path, monkeypatch, option, value, name
):
    monkeypatch.chdir(tmp_path)
    command, mine = [*map(str, tiny_pose), option, value], b'{"apples": 1.5}'
    (path := tmp_path / name).write_bytes(mine)
    with pytest.raises(SystemExit, match=f'{name}: it exists already'):
        scripts.score(command)
    assert path.read_bytes() == mine
    scripts.score([*command, '--overwrite'])
    assert path.read_bytes() != mine
    scripts.score(command)
    path.write_bytes(path.read_bytes() + b' ')
    with pytest.raises(SystemExit, match='has changed since'):
        scripts.score(command)


def test_a_model_with_no_side_head_is_drawn_with_the_labelled_side(tiny_pose, tmp_path):
    tensors = torch.load(tiny_pose[1])['state_dict']
    weights = tmp_path / 'weights.pth'
    torch.save({k: v for k, v in tensors.items() if not k.startswith('side_head')}, weights)
    command = [str(tiny_pose[0]), str(weights), '--work-dir', str(tmp_path), '--dataset', 'rhd']
    command += ['--show-dir', str(tmp_path), '--cfg-options', 'model.side_head=None']
    with mock.patch.object(show, 'draw_hands', wraps=show.draw_hands) as draw:
        scripts.score(command)
    sides = [call.args[1][0]['hand_side'] for call in draw.call_args_list]
    assert sides == ['left', 'right', 'left']
