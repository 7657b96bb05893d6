import json
from unittest import mock

import pytest
import torch
from fakes import write_coco
from mmengine import Config
from mmpose.registry import MODELS

from mmhandlift.engine import lifting, scripts
from mmhandlift.files import config_path


@pytest.mark.usefixtures('mmpose_scope')
@pytest.mark.parametrize('aimed', [False, True])
def test_lifting_in_bulk_gives_the_scores_of_the_ordinary_loop(tmp_path, monkeypatch, aimed):
    path, _ = write_coco(tmp_path, count=6)
    coco = json.loads(path.read_text())
    for image in coco['images'][:4]:
        image['cam_param'] = dict(focal=[200, 240], princpt=[40, 250])
    for hand in coco['annotations'][::2]:
        hand['keypoints'][3 * 9 + 2] = 0  # the knuckle on which a crop is centred
    path.write_text(json.dumps(coco))

    cfg = Config.fromfile(config_path('lifter_stb_improved'))
    cfg.model.backbone.update(modules=(1, 1, 1), widths=(32, 4, 4, 4), blocks=1, bottlenecks=1)
    cfg.model.virtual_camera = aimed
    source = dict(type='CocoHandDataset', ann_file=str(path), pictures=False)
    cfg.test_dataloader.update(num_workers=0)
    cfg.test_dataloader.dataset.sources = dict(some=dict(source, indices=[5, 0]), all=source)
    cfg.dump(tmp_path / 'config.py')
    torch.manual_seed(0)
    weights = MODELS.build(cfg.model).state_dict()
    for name, tensor in weights.items():
        if name.startswith('lifter') and tensor.dim() == 2:
            torch.nn.init.kaiming_normal_(tensor)  # so that the result depends on the joints
    torch.save(weights, tmp_path / 'weights.pth')
    monkeypatch.chdir(tmp_path)

    def score(*options):
        scripts.score(['config.py', 'weights.pth', '--out', 'scores.json', *options])
        return json.loads((tmp_path / 'scores.json').read_text())

    with mock.patch.object(lifting, 'lift_labels', wraps=lifting.lift_labels) as in_bulk:
        assert score() == pytest.approx(score('--cfg-options', 'test_cfg.type=TestLoop'), rel=1e-4)
    in_bulk.assert_called_once()
