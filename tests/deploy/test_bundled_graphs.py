import numpy as np
import pytest

from mmhandlift import HandInferencer
from mmhandlift.deploy import prebuilt
from mmhandlift.deploy.network import ModelFiles
from mmhandlift.deploy.runtimes import open_network


@pytest.mark.parametrize('kind', ['pose', 'finder'])
def test_the_prebuilt_graphs_are_current_and_agree_with_pytorch(kind):
    files = ModelFiles.of(kind, None, None)
    stale = prebuilt.prebuilt_graph(files) is None
    assert not stale, 'the networks have changed: run `python -m mmhandlift.deploy.prebuilt`'
    fast, reference = open_network(files), open_network(files, runtime='torch')
    coarse = np.random.default_rng(0).integers(0, 255, (2, 8, 8, 3), np.uint8)
    images = coarse.repeat(fast.input_size // 8, axis=1).repeat(fast.input_size // 8, axis=2)
    for ours, expected in zip(fast.run(images), reference.run(images), strict=True):
        np.testing.assert_allclose(ours, expected, atol=0.01)


def test_a_prebuilt_graph_is_not_used_for_a_changed_config(tmp_path):
    bundled = ModelFiles.of('finder', None, None)
    changed = f'_base_ = [{str(bundled.model)!r}]\nmodel = dict(input_size=320)'
    (tmp_path / 'wide.py').write_text(changed)
    assert (
        prebuilt.prebuilt_graph(ModelFiles.of('finder', tmp_path / 'wide.py', bundled.weights))
        is None
    )


def test_the_default_runtime_agrees_with_pytorch_on_real_pictures(real_data):
    paths = sorted((real_data / 'validation/real_world/images').iterdir())[::20]
    fast, reference = (
        [
            hand
            for result in HandInferencer(runtime=runtime)(paths)
            for hand in result['predictions'][0]
        ]
        for runtime in (None, 'torch')
    )
    assert len(fast) == len(reference) > 0
    for key, limit in (('keypoints', 0.2), ('keypoints_3d', 0.5)):
        apart = np.subtract([hand[key] for hand in fast], [hand[key] for hand in reference])
        assert np.linalg.norm(apart, axis=-1).mean() < limit
