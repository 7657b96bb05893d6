"""A pinch as a mouse button: print where a thumb and an index finger meet, drag and part.

python examples/pinch.py             # the webcam
python examples/pinch.py clip.mp4
"""

import math
import sys

from mmhandlift import HandInferencer, joint_names

THUMB, INDEX = (joint_names().index(name) for name in ('thumb_tip', 'index_tip'))
# A pinch must open further than it closed, so that it does not flicker at the threshold.
CLOSE_MM, OPEN_MM = 25, 40


def events(results):
    """Yield the time, the hand's identity, 'press', 'drag' or 'release', and the pixel."""
    held = {}
    for result in results:
        before, held = held, {}
        for hand in result['predictions'][0]:
            identity = hand['track_id']
            gap_mm = math.dist(hand['keypoints_3d'][THUMB], hand['keypoints_3d'][INDEX])
            if gap_mm < (OPEN_MM if identity in before else CLOSE_MM):
                held[identity] = hand['keypoints'][INDEX]
                event = 'drag' if identity in before else 'press'
                yield result['time'], identity, event, held[identity]
        # A hand that leaves the picture lets go as well.
        for identity in before.keys() - held.keys():
            yield result['time'], identity, 'release', before[identity]


if __name__ == '__main__':
    source = sys.argv[1] if len(sys.argv) > 1 else 'webcam'
    for time, identity, event, (x, y) in events(HandInferencer()(source, max_hands=2)):
        print(f'{time:7.2f} s  hand {identity}  {event:7}  at {x:.0f}, {y:.0f}')
