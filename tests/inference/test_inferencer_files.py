import csv
import errno
import json
import shutil
import threading
from pathlib import Path

import av
import bvhio
import numpy as np
import pytest

from mmhandlift.errors import InputError
from mmhandlift.media.pictures import read_picture, write_picture


def load(path):
    return json.loads(path.read_text())


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob('*') if path.is_file())


def frame_times(path):
    with av.open(str(path)) as container:
        return [frame.time for frame in container.decode(video=0)]


@pytest.fixture
def clip(oracle, tmp_path):
    return oracle.video(tmp_path / 'clip.mov', [[oracle.hand(90 + n)] for n in range(20)])


def test_files_are_laid_out_as_mmpose_does_before_the_result_comes(oracle, inferencer, tmp_path):
    write_picture(tmp_path / '手 1.PNG', oracle.picture(oracle.hand(120)))
    results = inferencer([tmp_path / '手 1.PNG'] * 2, out_dir=tmp_path / 'out')
    hands = next(results)['predictions'][0]
    assert load(tmp_path / 'out/predictions/手 1.json') == hands
    assert read_picture(tmp_path / 'out/visualizations/手 1.jpg').shape == (360, 750, 3)
    results.close()


def test_equal_names_all_keep_their_results(oracle, inferencer, tmp_path):
    names = ['x/a.png', 'x/a.bmp', 'y/a.png', 'x/B.png', 'x/b.png']
    for index, name in enumerate(names):
        write_picture(tmp_path / name, oracle.picture(oracle.hand(50 + 30 * index)))
    list(inferencer([tmp_path / 'x', tmp_path / 'y'], pred_out_dir=tmp_path / 'out'))
    palms = [load(path)[0]['keypoints'][0][0] for path in (tmp_path / 'out').iterdir()]
    assert sorted(palms) == pytest.approx([50, 80, 110, 140, 170], abs=0.1)


@pytest.mark.parametrize('second', ['x/a.bmp', 'y/a.png'])
def test_a_later_call_replaces_only_its_own_files_results(oracle, hands_of, tmp_path, second):
    def palms_after(name, x=None):
        if x:
            write_picture(tmp_path / name, oracle.picture(oracle.hand(x)))
        hands_of(tmp_path / name, pred_out_dir=tmp_path / 'out')
        return {p.stem: round(load(p)[0]['keypoints'][0][0]) for p in (tmp_path / 'out').iterdir()}

    assert palms_after('x/a.png', 50) == {'a': 50}
    assert palms_after(second, 80) == {'a': 50, 'a_2': 80}
    assert palms_after(second, 110) == {'a': 50, 'a_2': 110}
    (tmp_path / 'x').rename(tmp_path / 'moved')
    assert palms_after('moved/a.png') == {'a': 50, 'a_2': 110}


def test_a_users_own_json_is_never_replaced(hands_of, clip, tmp_path):
    (tmp_path / 'clip.json').write_text('[{"label": "wave"}]')
    for _ in range(2):
        hands_of(clip, pred_out_dir=tmp_path)
    assert files(tmp_path) == ['clip.json', 'clip.mov', 'clip_2.json']
    assert load(tmp_path / 'clip.json') == [{'label': 'wave'}]


def test_overlapping_calls_keep_apart_and_names_are_freed(oracle, inferencer, tmp_path):
    for folder in 'xy':
        write_picture(tmp_path / folder / 'a.png', oracle.picture())
    out = tmp_path / 'out'
    for results in [inferencer(tmp_path / folder, pred_out_dir=out) for folder in 'xy']:
        list(results)
    assert files(out) == ['a.json', 'a_2.json']
    shutil.rmtree(out)
    list(inferencer(tmp_path / 'y', pred_out_dir=out))
    assert files(out) == ['a.json']


def test_a_drawing_never_replaces_a_users_own_picture(oracle, hands_of, tmp_path):
    for name in ('x/a.png', 'album/a.jpg'):
        write_picture(tmp_path / name, oracle.picture())
    own = (tmp_path / 'album/a.jpg').read_bytes()
    for _ in range(2):
        hands_of(tmp_path / 'x', vis_out_dir=tmp_path / 'album')
    assert files(tmp_path / 'album') == ['a.jpg', 'a_2.jpg']
    assert (tmp_path / 'album/a.jpg').read_bytes() == own


def test_a_rerun_with_a_new_cache_replaces_its_results(hands_of, clip, tmp_path, monkeypatch):
    for cache in 'ab':
        monkeypatch.setenv('MMHANDLIFT_CACHE', str(tmp_path / cache))
        hands_of(clip, out_dir=tmp_path / 'out')
    assert files(tmp_path / 'out') == ['predictions/clip.json', 'visualizations/clip.mp4']


def test_results_are_written_where_there_can_be_no_cache(oracle, hands_of, clip, monkeypatch):
    monkeypatch.setenv('MMHANDLIFT_CACHE', str(clip / 'cache'))
    with pytest.warns(UserWarning, match='Without a cache'):
        hands_of(clip, pred_out_dir=clip.parent / 'out')
    assert files(clip.parent / 'out') == ['clip.json']


def test_a_second_array_does_not_replace_the_first(oracle, hands_of, tmp_path):
    for _ in range(2):
        hands_of(oracle.picture(), out_dir=tmp_path, vis_out_dir='')
    assert files(tmp_path) == ['predictions/0.json', 'predictions/1.json']


@pytest.mark.parametrize('given', ['visualizations', 'link.jpg'])
@pytest.mark.parametrize('fps', [None, 30])
def test_drawings_never_replace_inputs(oracle, inferencer, tmp_path, given, fps):
    write_picture(tmp_path / 'visualizations/link.jpg', oracle.picture())
    (tmp_path / 'link.jpg').symlink_to(tmp_path / 'visualizations/link.jpg')
    with pytest.raises(InputError, match='would replace inputs'):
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
def test_stopping_early_leaves_whole_files(oracle, inferencer, clip, tmp_path, how):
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
    assert 5 <= done < 20
    assert len(frame_times(out / 'visualizations/clip.mp4')) == done
    assert len((out / 'a.csv').read_text().splitlines()) == 1 + done
    assert f'Frames: {done}\n' in (out / 'clip.hand_0.bvh').read_text()
    assert len(files(out)) == 4
    assert threading.active_count() == threads


def test_a_full_disk_leaves_earlier_results_as_they_were(hands_of, clip, tmp_path, monkeypatch):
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
        'position_z_mm': hand['position'][2],
        'thumb_ip_flexion_deg': hand['angles']['thumb_ip_flexion'],
    }.items():
        assert float(rows[-1][column]) == value


def test_each_identity_gets_a_bvh_that_moves_with_its_palm(oracle, hands_of, tmp_path):
    scenes = [[oracle.hand(60)]] * 3 + [[]] * 27 + [[oracle.hand(150 + n)] for n in range(5)]
    clip = oracle.video(tmp_path / 'a.mov', scenes)
    hands_of(clip, bvh_out_dir=tmp_path / 'out', intrinsics=oracle.camera, smooth=False)
    assert files(tmp_path / 'out') == ['a.hand_0.bvh', 'a.hand_1.bvh']
    palm = bvhio.readAsHierarchy(str(tmp_path / 'out/a.hand_1.bvh')).loadPose(4)
    np.testing.assert_allclose(palm.PositionWorld, scenes[-1][0].position_mm * (1, -1, -1), atol=1)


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
