"""Track hands from a callback, as ROS, Qt and WebRTC deliver frames.

python examples/callback.py clip.mp4

`play` stands in for such a framework. It calls back with RGB frames and their own times.
"""

import sys

import av

from mmhandlift import HandInferencer, InputError

tracker = HandInferencer().tracker(color='rgb', max_hands=2)


def on_frame(rgb, seconds):
    try:
        hands = tracker.update(rgb, time=seconds)
    except InputError as error:
        print(f'Skipped a frame: {error}')  # the tracker goes on with the next one
        return
    print(f'{seconds:.3f} s', *(f'{hand["track_id"]}:{hand["hand_side"]}' for hand in hands))


def play(path, callback):
    with av.open(path) as video:
        for frame in video.decode(video=0):
            callback(frame.to_ndarray(format='rgb24'), frame.time)


if __name__ == '__main__':
    play(sys.argv[1], on_frame)
