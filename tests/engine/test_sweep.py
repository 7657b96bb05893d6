import json

import pytest

from mmhandlift.engine.sweep import sweep
from mmhandlift.files import config_path


def test_each_setting_is_trained_and_scored(tiny_pose, fake_data, tmp_path, monkeypatch):
    monkeypatch.setenv('MMHANDLIFT_DATA', str(fake_data))
    command = [str(tiny_pose[0]), '--work-dir', str(tmp_path), '--modules', '1,1,1', '1,2,1']
    small = ['model.head.decoder.input_size=64,64', 'model.head.decoder.heatmap_size=16,16']
    short = ['train_cfg.max_epochs=1', 'test_dataloader.dataset.sources.stb=None']
    sweep([*command, '--no-validate', '--cfg-options', *small, *short])
    scores = json.loads((tmp_path / 'scores.json').read_text())
    assert scores['modules_1_1_1']['parameters_m'] < scores['modules_1_2_1']['parameters_m']
    assert all(run['scores']['rhd']['epe_mean_px'] > 0 for run in scores.values())


def test_a_bad_setting_or_backbone_is_refused_before_any_training(tmp_path, capsys):
    with pytest.raises(SystemExit):
        sweep([str(config_path('hrnet_rhd_stb')), '--modules', '1,3,3', '1,0,3'])
    assert '1,0,3 is not three counts' in capsys.readouterr().err
    with pytest.raises(SystemExit, match='need the HandHRNet backbone'):
        sweep([str(config_path('cpm')), '--work-dir', str(tmp_path)])
    assert not any(tmp_path.iterdir())
