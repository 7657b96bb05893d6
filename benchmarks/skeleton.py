"""Measure the skeleton's fit: its accuracy on pictures, its steadiness on clips, and its cost.

It reads rhd/ and validation/ under $MMHANDLIFT_DATA, and prints the tables of docs/skeleton.md.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace

import accuracy_sets as sets
import numpy as np

from mmhandlift.evaluation.whole_picture import match
from mmhandlift.geometry import camera_matrix, project
from mmhandlift.inference.detector import NetworkDetector
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.network import ModelFiles
from mmhandlift.inference.runtimes import open_network
from mmhandlift.inference.tracker import Tracker
from mmhandlift.kinematics.angles import ANGLE_LIMITS
from mmhandlift.kinematics.fitter import SETTLED_AFTER
from mmhandlift.kinematics.motion import Motion
from mmhandlift.media.pictures import read_picture
from mmhandlift.media.video import open_video
from mmhandlift.results import Reporter
from mmhandlift.skeleton import BONES, FINGERTIPS, MEAN_BONE_MM, PALM, bone_length

CLIPS = ('hand.mp4', 'clips/two_hands.mp4', 'clips/pinches.mp4', 'clips/blur.mp4')
# A pinch is closed in 2D under this share of the hand's size. In 3D the joints lie inside the
# fingertips, so it is closed under a fingertip's thickness.
CLOSED_2D, CLOSED_MM = 0.1, 20.0


def reporter(camera, bone_mm=MEAN_BONE_MM, angles=False):
    return Reporter(
        bone_length=bone_mm, intrinsics=camera, mirrored=False, angles=angles, smooth=True
    )


def guessed_camera(width, height):
    return camera_matrix(max(width, height), max(width, height), (width - 1) / 2, (height - 1) / 2)


def reprojection(fields, camera):
    """The mean distance of the fit's joints from the 2D ones, in percent of the hand's size."""
    if fields['position'] is None:
        return np.nan
    apart = project(np.add(fields['keypoints_3d'], fields['position']), camera)
    apart -= fields['keypoints']
    return 100 * np.linalg.norm(apart, axis=1).mean() / np.ptp(fields['keypoints'], axis=0).max()


def scored(sample, hands, size, camera=None, bone_mm=MEAN_BONE_MM):
    """The labelled hand's result, and its aligned error without and with the fit; or None."""
    results = [reporter(camera, bone_mm).report(hand, size, None).fields for hand in hands]
    fitted = match(sample, results)
    if fitted.nearest is None:
        return None
    result = results[fitted.nearest]
    loose = match(sample, [result | {'keypoints_3d': hands[fitted.nearest].joints}])
    return result, loose.error_3d_mm, fitted.error_3d_mm


def pictures(estimator):
    print('| Set | 3D error, no fit | With the fit | Reprojection | `position`, median error |')
    print('|---|---|---|---|---|')
    for name in ('real_world', 'rhd'):
        errors_mm, shares, places_mm = [], [], []
        for sample in sets.labelled(name):
            image, true = read_picture(sample['img_path']), sample['joints_cam_mm'][0]
            size, camera = image.shape[1::-1], sample['intrinsics'].astype(float)
            if found := scored(sample, estimator.find([image])[0], size):
                errors_mm.append(found[1:])
            known = np.isfinite(camera).all()
            camera = camera if known else guessed_camera(*size)
            [hands] = replace(estimator, intrinsics=camera).find([image])
            if found := scored(sample, hands, size, camera, float(bone_length(true))):
                shares.append(reprojection(found[0], camera))
                place = found[0]['position'] or [np.inf] * 3
                places_mm += [np.linalg.norm(place - true[PALM])] if known else []
        loose, fitted = np.mean(errors_mm, axis=0)
        position = ''
        if places_mm:
            position = f'{np.median(places_mm):.0f} mm; {np.isinf(places_mm).sum()} have none'
        cells = f'{loose:.2f} mm | {fitted:.2f} mm | {np.nanmean(shares):.1f} % | {position}'
        print(f'| {name} ({len(errors_mm)} found) | {cells} |', flush=True)


def follow(estimator, name):
    """A clip's size and guessed camera, and the time and the hands of each of its frames."""
    frames, tracker = [], None
    with open_video(sets.VALIDATION / name) as clip:
        for time_s, image in clip.frames:
            size = image.shape[1::-1]
            tracker = tracker or Tracker(replace(estimator, intrinsics=guessed_camera(*size)))
            frames.append((time_s, tracker.step(image, time_s)))
    return size, guessed_camera(*size), frames


def clips(followed):
    print('\n| Clip | Hands | Bones vary by | Angles past a limit | Largest step in depth', end='')
    print(' | No `position` | Reprojection |\n|---|---|---|---|---|---|---|')
    for name, (size, camera, frames) in followed.items():
        reporters = defaultdict(lambda camera=camera: reporter(camera, angles=True))
        tracks = defaultdict(dict)
        for index, (time_s, hands) in enumerate(frames):
            for hand in hands:
                report = reporters[hand.track_id].report(hand, size, time_s)
                tracks[hand.track_id][index] = report.fields | {'loose': hand.joints}
        results = [fields for track in tracks.values() for fields in track.values()]
        vary, steps = [0.0], [0.0]
        for track in tracks.values():
            if settled := [each['keypoints_3d'] for each in track.values()][SETTLED_AFTER - 1 :]:
                ends = np.array(settled)[:, np.array(BONES)]
                bones = np.linalg.norm(ends[:, :, 1] - ends[:, :, 0], axis=-1)
                vary.append((np.ptp(bones, axis=0) / bones.mean(axis=0)).max())
            depths = {i: each['position'][2] for i, each in track.items() if each['position']}
            steps += [abs(z / depths[i - 1] - 1) for i, z in depths.items() if i - 1 in depths]
        past = sum(
            not low <= each['angles'][angle] <= high
            for each in results
            for angle, (low, high) in ANGLE_LIMITS.items()
        )
        unplaced = sum(each['position'] is None for each in results)
        share = np.nanmean([reprojection(each, camera) for each in results])
        cells = f'{100 * max(vary):.3f} % | {past} | {100 * max(steps):.1f} % | {unplaced}'
        print(f'| {name.split("/")[-1]} | {len(results)} | {cells} | {share:.1f} % |')
        if 'pinches' in name:
            pinched = results
    pinches(pinched)


def pinches(results):
    thumb, *tips = FINGERTIPS
    gaps_mm = []
    for each in results:
        points = np.array(each['keypoints'])
        apart = np.linalg.norm(points[tips] - points[thumb], axis=1) / np.ptp(points, axis=0).max()
        if apart.min() < CLOSED_2D:
            both = np.array([each['loose'] * MEAN_BONE_MM, each['keypoints_3d']])
            gaps_mm.append(np.linalg.norm(both[:, tips[apart.argmin()]] - both[:, thumb], axis=1))
    print(f'\n| The {len(gaps_mm)} frames of pinches.mp4 that are closed in 2D', end='')
    print(f' | Median gap | Under {CLOSED_MM:.0f} mm |\n|---|---|---|')
    for title, gaps in zip(('Without the fit', 'With it'), np.transpose(gaps_mm), strict=True):
        print(f'| {title} | {np.median(gaps):.1f} mm | {100 * np.mean(gaps < CLOSED_MM):.0f} % |')


def cost(size, camera, frames):
    """Process time, from a network's hand to the user's dict."""
    sightings = [(time_s, hands[0]) for time_s, hands in frames if hands]

    def best_ms(reporter_for):
        times_s = []
        for _ in range(3):
            one, start = reporter(camera), time.process_time()
            reports = [reporter_for(one).report(hand, size, time_s) for time_s, hand in sightings]
            times_s.append(time.process_time() - start)
        return 1000 * min(times_s) / len(sightings), reports

    still_ms, _ = best_ms(lambda _: reporter(camera))
    video_ms, reports = best_ms(lambda one: one)
    print('\n| Cost | |\n|---|---|')
    print(f'| A hand in video | {video_ms:.2f} ms |\n| A hand in a picture | {still_ms:.2f} ms |')
    motion = Motion(30)
    for index in range(10 * 60 * 30):
        report = reports[index % len(reports)]
        pair = [replace(report, fields=report.fields | {'track_id': each}) for each in range(2)]
        motion.add(index / 30, pair)
    writers = {'glTF': motion.glb, 'BVH': lambda: ''.join(text for _, text in motion.bvh_files())}
    for title, write in writers.items():
        start = time.process_time()
        megabytes = len(write()) / 1e6
        cells = f'{time.process_time() - start:.1f} s, {megabytes:.0f} MB'
        print(f'| Writing ten minutes of two hands as {title} | {cells} |')


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--only', choices=('pictures', 'clips'))
    only = parser.parse_args().only
    pose, finder = (open_network(ModelFiles.of(kind, None, None)) for kind in ('pose', 'finder'))
    estimator = TopDownEstimator(pose, NetworkDetector(finder))
    if only != 'clips':
        pictures(estimator)
    if only != 'pictures':
        followed = {name: follow(estimator, name) for name in CLIPS}
        clips(followed)
        cost(*followed['clips/pinches.mp4'])


if __name__ == '__main__':
    main()
