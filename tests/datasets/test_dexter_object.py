import numpy as np
import pytest
from fakes import write_dexter_object

from mmhandlift.datasets.dexter_object import DexterObjectDataset
from mmhandlift.errors import InputError

CUBOID = '1, 1, 1; 2, 2, 2; 3, 3, 3;'
LINES = [
    f'0, 0, 500; 10, 20, 500; 0, 0, 32001; 0, 0, 0; 5, 5, 400; {CUBOID}',
    '0, 0, 32001; ' * 5 + CUBOID,
    '0, 0, 500; ' * 5 + CUBOID,
]


@pytest.mark.parametrize(
    ('top', 'data'),
    [
        ('', '\n'.join(LINES).encode()),
        ('dexter+object', '\r\n'.join([*LINES, '', '']).encode('utf-8-sig')),
    ],
)
def test_only_usable_fingertips_are_labelled(tmp_path, top, data):
    write_dexter_object(tmp_path / top, 'Pinch', data)
    dataset = DexterObjectDataset(tmp_path, sequences='Pinch')
    assert [sample['img_path'][-8:] for sample in dataset] == ['0001.bmp', '0003.bmp']
    sample = dataset[0]
    assert np.flatnonzero(sample['keypoints_visible']).tolist() == [4, 16, 20]
    joints = sample['joints_cam_mm'][0]
    assert np.flatnonzero(np.isfinite(joints[:, 0])).tolist() == [4, 16, 20]
    np.testing.assert_allclose(joints[20], (27.0973, -5.8014, 495.1499), atol=1e-3)
    np.testing.assert_allclose(sample['keypoints'][0, 20], (357.15, 241.96), atol=0.01)
    np.testing.assert_allclose(joints[16] - joints[20], (-10, -20, 0), atol=0.1)


def test_a_short_line_is_named(tmp_path):
    write_dexter_object(tmp_path, 'Pinch', f'{LINES[0]}\n1, 2, 3; 4, 5, 6\n'.encode())
    with pytest.raises(InputError, match=r'Pinch3D\.txt, line 2'):
        DexterObjectDataset(tmp_path, sequences='Pinch')


def test_an_empty_label_file_is_not_a_sequence_of_no_frames(tmp_path):
    write_dexter_object(tmp_path, 'Pinch', b'\r\n')
    with pytest.raises(InputError, match=r'Pinch3D\.txt is empty'):
        DexterObjectDataset(tmp_path, 'Pinch')
