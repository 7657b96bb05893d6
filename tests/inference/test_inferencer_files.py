import csv
import errno
import json
import subprocess
import sys
import threading
from pathlib import Path

import av
import numpy as np
import pytest

from mmhandlift.errors import InputError
from mmhandlift.media.pictures import read_picture, write_picture
from mmhandlift.media.video import VideoWriter
from mmhandlift.skeleton import to_layout


def load(path):
    return json.loads(path.read_text())


def frame_times(path):
    with av.open(str(path)) as container:
        return [frame.time for frame in container.decode(video=0)]


def test_files_are_laid_out_as_mmpose_does_before_the_result_comes(oracle, inferencer, tmp_path):
    write_picture(tmp_path / '手 1.PNG', oracle.picture(oracle.hand(120)))
    results = inferencer([tmp_path / '手 1.PNG'] * 2, out_dir=tmp_path / 'out')
    hands = next(results)['predictions'][0]
    assert load(tmp_path / 'out/predictions/手 1.json') == hands
    assert read_picture(tmp_path / 'out/visualizations/手 1.jpg').shape == (360, 750, 3)
    assert len(list(results)) == 1
    names = [path.name for path in sorted((tmp_path / 'out/predictions').iterdir())]
    assert names == ['手 1.json', '手 1_2.json']  # and no record, since scripts read all of it


def test_equal_names_all_keep_their_results(oracle, inferencer, tmp_path):
    names = ['x/a.png', 'x/a.bmp', 'y/a.png', 'x/B.png', 'x/b.png']
    for index, name in enumerate(names):
        write_picture(tmp_path / name, oracle.picture(oracle.hand(50 + 30 * index)))
    list(inferencer([tmp_path / 'x', tmp_path / 'y'], pred_out_dir=tmp_path / 'out'))
    palms = [load(path)[0]['keypoints'][0][0] for path in (tmp_path / 'out').glob('*.json')]
    assert sorted(palms) == pytest.approx([50, 80, 110, 140, 170], abs=0.1)


def test_a_users_own_json_is_never_replaced(hands_of, clip, tmp_path, files):
    (tmp_path / 'clip.json').write_text('[{"label": "wave"}]')
    for _ in range(2):
        hands_of(clip, pred_out_dir=tmp_path)
    assert files(tmp_path) == ['clip.json', 'clip.mov', 'clip_2.json']
    assert load(tmp_path / 'clip.json') == [{'label': 'wave'}]


def test_a_drawing_never_replaces_a_users_own_picture(oracle, hands_of, tmp_path, files):
    for name in ('x/a.png', 'album/a.jpg'):
        write_picture(tmp_path / name, oracle.picture())
    own = (tmp_path / 'album/a.jpg').read_bytes()
    for _ in range(2):
        hands_of(tmp_path / 'x', vis_out_dir=tmp_path / 'album')
    assert files(tmp_path / 'album') == ['a.jpg', 'a_2.jpg']
    assert (tmp_path / 'album/a.jpg').read_bytes() == own


def test_a_second_array_does_not_replace_the_first(oracle, hands_of, tmp_path, files):
    for _ in range(2):
        hands_of(oracle.picture(), out_dir=tmp_path, vis_out_dir='')
    assert files(tmp_path) == ['predictions/0.json', 'predictions/1.json']


@pytest.mark.parametrize('given', ['visualizations', 'link.jpg'])
@pytest.mark.parametrize('fps', [None, 30])
def test_drawings_never_replace_inputs(oracle, inferencer, tmp_path, given, fps):
    write_picture(tmp_path / 'visualizations/link.jpg', oracle.picture())
    (tmp_path / 'link.jpg').symlink_to(tmp_path / 'visualizations/link.jpg')
    with pytest.raises(InputError, match='would mix with inputs'):
        inferencer(tmp_path / given, out_dir=tmp_path, fps=fps)


def test_a_place_that_cannot_be_written_is_refused_before_any_work(inferencer, clip):
    with pytest.raises(InputError, match=r'clip\.mov: not a folder'):
        inferencer(clip, out_dir=clip)


def test_a_video_keeps_its_frames_and_uneven_timing(oracle, inferencer, tmp_path):
    times_s = [0, 0.03, 0.04, 0.2, 0.25, 0.31]
    scenes = [[oracle.hand(90)] if n != 3 else [] for n in range(6)]
    results = list(inferencer(oracle.video(tmp_path / 'a.mov', scenes, times_s), out_dir=tmp_path))
    records = load(tmp_path / 'predictions/a.json')
    assert [record['frame_id'] for record in records] == list(range(6))
    assert [record['instances'] for record in records] == [r['predictions'][0] for r in results]
    assert [record['time'] for record in records] == pytest.approx(times_s)
    assert frame_times(tmp_path / 'visualizations/a.mp4') == pytest.approx(times_s)


@pytest.mark.parametrize('how', ['interrupt', 'break'])
def test_stopping_early_leaves_whole_files(oracle, inferencer, clip, tmp_path, how, files):
    out, threads = tmp_path / 'out', threading.active_count()
    results = inferencer(clip, out_dir=out, csv=out / 'a.csv', bvh_out_dir=out)
    for _ in range(5):
        next(results)
    if how == 'break':
        results.close()
    else:
        with pytest.raises(KeyboardInterrupt):
            results.throw(KeyboardInterrupt)
    done = len(load(out / 'predictions/clip.json'))
    assert done == 5
    assert len(frame_times(out / 'visualizations/clip.mp4')) == done
    assert len((out / 'a.csv').read_text().splitlines()) == 1 + done
    assert f'Frames: {done}\n' in (out / 'clip.hand_0.bvh').read_text()
    assert len(files(out)) == 4
    assert threading.active_count() == threads


def test_a_full_disk_leaves_earlier_results_as_they_were(
    hands_of, clip, tmp_path, monkeypatch, files
):
    out = tmp_path / 'out'
    options = {'out_dir': out, 'csv': out / 'a.csv', 'bvh_out_dir': out}
    hands_of(clip, **options)
    before = {name: (out / name).read_bytes() for name in files(out)}

    def write(self, time_s, image):
        if time_s > 0.2:
            raise OSError(errno.ENOSPC, 'No space left on device')

    monkeypatch.setattr('mmhandlift.media.video.VideoWriter.write', write)
    with pytest.raises(OSError, match='No space'):
        hands_of(clip, bone_length=30, **options)
    assert {name: (out / name).read_bytes() for name in files(out)} == before


def test_csv_has_a_row_for_each_hand_and_names_stay_text(oracle, hands_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oracle.video(Path('=SUM(1,2).mov'), [[oracle.hand(60), oracle.hand(190, right=False)]] * 3)
    options = {'angles': True, 'intrinsics': oracle.camera, 'joint_order': 'coco'}
    hand = hands_of('=SUM(1,2).mov', csv='a.csv', **options)[2][1]
    with open('a.csv', newline='') as file:
        rows = list(csv.DictReader(file))
    assert [row['frame_id'] + row['track_id'] for row in rows] == [
        '00',
        '01',
        '10',
        '11',
        '20',
        '21',
    ]
    assert (rows[-1]['source'], rows[-1]['hand_side']) == ("'=SUM(1,2).mov", 'left')
    for column, value in {
        'wrist_y_px': hand['keypoints'][0][1],
        'thumb_tip_z_mm': hand['keypoints_3d'][4][2],
        'hand_side_score': hand['hand_side_score'],
        'position_z_mm': hand['position'][2],
        'thumb_ip_flexion_deg': hand['angles']['thumb_ip_flexion'],
    }.items():
        assert float(rows[-1][column]) == value


def test_the_window_shows_each_frame_until_q(inferencer, clip, monkeypatch):
    monkeypatch.setattr('sys.platform', 'linux')
    for name in ('DISPLAY', 'WAYLAND_DISPLAY'):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match='needs a display'):
        inferencer(clip, show=True)
    monkeypatch.setenv('DISPLAY', 'mocked')
    keys, shown = iter([-1, -1, ord('q')]), []
    monkeypatch.setattr('cv2.imshow', lambda _, image: shown.append(image.shape))
    monkeypatch.setattr('cv2.waitKey', lambda _: next(keys))
    monkeypatch.setattr('cv2.destroyAllWindows', lambda: shown.append('closed'))
    assert len(list(inferencer(clip, show=True))) == 3
    assert shown == [(360, 750, 3)] * 3 + ['closed']


def test_a_rerun_leaves_no_stale_bvh(oracle, hands_of, tmp_path, files):
    clip = oracle.video(tmp_path / 'a.mov', [[oracle.hand(60), oracle.hand(190)]] * 3)
    hands_of(clip, bvh_out_dir=tmp_path / 'out')
    assert files(tmp_path / 'out') == ['a.hand_0.bvh', 'a.hand_1.bvh']
    hands_of(clip, bvh_out_dir=tmp_path / 'out', max_hands=1)
    assert files(tmp_path / 'out') == ['a.hand_0.bvh']


def test_a_result_that_was_edited_is_kept_with_its_drawing(hands_of, clip, tmp_path, files):
    hands_of(clip, out_dir=tmp_path / 'out')
    edited = tmp_path / 'out/predictions/clip.json'
    edited.write_text(text := edited.read_text().replace('right', 'left '))
    for _ in range(2):
        hands_of(clip, out_dir=tmp_path / 'out')
    assert edited.read_text() == text
    names = [Path(name).name for name in files(tmp_path / 'out')]
    assert names == ['clip.json', 'clip_2.json', 'clip.mp4', 'clip_2.mp4']


def test_results_with_no_record_as_those_of_0_1_0_are_kept(hands_of, clip, tmp_path):
    old = {
        'predictions/clip.json': '[\n{"frame_id": 0, "time": 0.0, "instances": []}\n]\n',
        'visualizations/clip.mp4': 'a drawing',
        'clip.hand_0.bvh': 'HIERARCHY',
        'clip.hand_1.bvh': 'HIERARCHY',
    }
    for name, text in old.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    hands_of(clip, out_dir=tmp_path, bvh_out_dir=tmp_path)
    assert {name: (tmp_path / name).read_text() for name in old} == old
    assert len(load(tmp_path / 'predictions/clip_2.json')) == 20


def test_a_rerun_knows_its_results_wherever_they_and_the_input_have_moved(
    hands_of, clip, tmp_path, monkeypatch, files
):
    monkeypatch.setenv('MMHANDLIFT_CACHE', str(clip / 'cannot be made'))
    monkeypatch.setenv('HOME', str(tmp_path))
    hands_of(clip, out_dir='~/out', csv='~/out/a.csv')
    moved = (tmp_path / 'out').rename(tmp_path / 'moved')
    (tmp_path / 'in').mkdir()
    hands_of(
        clip.copy_into(tmp_path / 'in'), pred_out_dir=moved / 'predictions', csv=moved / 'a.csv'
    )
    assert files(moved) == ['a.csv', 'predictions/clip.json', 'visualizations/clip.mp4']


def test_a_call_that_is_never_read_leaves_nothing(oracle, inferencer, tmp_path, files):
    out = tmp_path / 'out'
    unread = inferencer(oracle.picture(), pred_out_dir=out, csv=out / 'a.csv')
    assert not out.exists()
    for _ in range(2):
        next(inferencer(oracle.picture(), pred_out_dir=out, csv=out / 'a.csv'))
    assert files(out) == ['0.json', '1.json', 'a.csv']
    unread.close()


def test_clips_that_run_side_by_side_are_closed_together(oracle, inferencer, tmp_path):
    for name in 'ab':
        oracle.video(tmp_path / f'{name}.mov', [[oracle.hand(90)]] * 12)
    threads = threading.active_count()
    results = inferencer(tmp_path, out_dir=tmp_path / 'out', workers=2)
    next(results)
    results.close()
    assert threading.active_count() == threads
    done = len(load(tmp_path / 'out/predictions/a.json'))
    assert len(frame_times(tmp_path / 'out/visualizations/a.mp4')) == done
    assert not list(tmp_path.glob('out/**/.unfinished/*'))


@pytest.mark.parametrize(('order', 'mirrored'), [('stb', False), ('mediapipe', True)])
def test_coco_labels(oracle, hands_of, clip, tmp_path, order, mirrored):
    from pycocotools.coco import COCO

    truths = oracle.hand(120, right=False), oracle.hand(250)
    write_picture(tmp_path / 'photos/手.png', oracle.picture(*truths))
    inputs = [tmp_path / 'photos', oracle.picture(), clip]
    hands_of(inputs, coco=tmp_path / 'labels.json', joint_order=order, mirrored=mirrored)
    coco = COCO(tmp_path / 'labels.json')
    assert 'model-labelled' in coco.dataset['info']['description']
    [category] = coco.cats.values()
    assert category['keypoints'][:2] == ['wrist', 'thumb_cmc']
    assert category['skeleton'][:5] == [[1, 2], [2, 3], [3, 4], [4, 5], [1, 6]]
    assert [len(coco.imgToAnns[image]) for image in coco.imgs] == [2, 0] + [1] * 20
    assert coco.imgs[1]['file_name'] == 'photos/手.png'
    for image in coco.imgs.values():
        size = read_picture(tmp_path / image['file_name']).shape[:2]
        assert size == (image['height'], image['width'])
    whole, cut = coco.imgToAnns[1]
    points = to_layout(truths[0].keypoints, 'coco')
    np.testing.assert_allclose(whole['keypoints'], np.c_[points, [2] * 21].ravel(), atol=0.2)
    np.testing.assert_allclose(whole['bbox'], [*points.min(0), *np.ptp(points, 0)], atol=0.2)
    assert whole['area'] == pytest.approx(np.ptp(points, 0).prod(), rel=0.01)
    assert (whole['hand_type'], cut['hand_type']) == ('left', 'right')
    assert cut['keypoints'][12:15] == [0, 0, 0]  # the thumb's tip is outside the picture
    assert cut['num_keypoints'] == cut['keypoints'][2::3].count(2) < 21


def test_our_reader_takes_the_coco_labels(oracle, hands_of, tmp_path):
    from mmhandlift.datasets.coco import CocoHandDataset

    truth = oracle.hand(120, right=False)
    write_picture(tmp_path / 'photos/a.png', oracle.picture(truth))
    hands_of(tmp_path / 'photos', coco=tmp_path / 'out/labels.json')
    [sample] = CocoHandDataset(str(tmp_path / 'out/labels.json'))
    assert Path(sample['img_path']).samefile(tmp_path / 'photos/a.png')
    np.testing.assert_allclose(sample['keypoints'][0], truth.keypoints, atol=0.1)


LIGHT_INSTALL = """
import sys
heavy = ['torch', 'mmpose', 'mmengine', 'mmcv', 'numba', 'onnx', 'scipy', 'matplotlib']
sys.modules.update(dict.fromkeys(heavy))
import numpy as np
from mmhandlift import HandInferencer
inferencer = HandInferencer(angles=True, intrinsics=(600, 600, 320, 240))
inferencer.tracker().update(np.zeros((48, 64, 3), np.uint8))
assert not {'av', 'PIL', 'rich', 'filelock'} & set(sys.modules), 'a slow import'
places = dict(out_dir='out', bvh_out_dir='out', glb_out_dir='out', csv='a.csv', coco='a.json')
list(inferencer(sys.argv[1:], show_progress=True, **places))
unfinished = inferencer(sys.argv[2], out_dir='unfinished')
next(unfinished)
"""


def test_every_format_is_written_without_the_training_libraries(tmp_path, files):
    picture = Path(__file__).parents[2] / 'docs/images/sample.jpg'
    with VideoWriter.open(tmp_path / 'clip.mp4', 30) as video:
        for n in range(3):
            video.write(n / 30, read_picture(picture))
    subprocess.run(
        [sys.executable, '-c', LIGHT_INSTALL, picture, 'clip.mp4'], cwd=tmp_path, check=True
    )
    for name, drawing in (('sample', 'jpg'), ('clip', 'mp4')):
        made = {f'predictions/{name}.json', f'visualizations/{name}.{drawing}'}
        assert made | {f'{name}.hand_0.bvh', f'{name}.glb'} < set(files(tmp_path / 'out'))
    rows = (tmp_path / 'a.csv').read_text().splitlines()[1:]
    assert len(rows) == len(load(tmp_path / 'a.json')['annotations']) >= 4
    assert len(load(tmp_path / 'unfinished/predictions/clip.json')) == 1  # the script just ended
