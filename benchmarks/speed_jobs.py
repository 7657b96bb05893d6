"""Time whole `mmhandlift predict` commands, small and large, and take their peak memory.

Each writes JSON and drawings. It reads validation/{real_world,hand.mp4} under $MMHANDLIFT_DATA.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
from speed_inputs import clip_frames, framed, photos, run_command, write_clip

from mmhandlift.media.pictures import write_picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--pictures', type=int, default=3000, help='in the large folder')
    parser.add_argument('--frames', type=int, default=600, help='in the 1080p video')
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def predict(title: str, path: Path, count: int = 1) -> None:
            words = ('predict', path, '--out-dir', folder / 'out', '--quiet')
            seconds, peak_mb = run_command(*words, MMHANDLIFT_CACHE=str(folder / 'cache'))
            rate = f'{count / seconds:.0f}' if count > 1 else ''
            print(f'| {title} | {seconds:.2f} | {rate} | {peak_mb:.0f} |', flush=True)

        def picture(stem: str, image: np.ndarray) -> Path:
            write_picture(folder / f'{stem}.jpg', image)
            return folder / f'{stem}.jpg'

        def linked(paths: list[Path], count: int) -> Path:
            (many := folder / f'many_{count}').mkdir()
            for index in range(count):
                os.link(paths[index % len(paths)], many / f'{index}.jpg')
            return many

        print('| Job | Seconds | Pictures a second | Peak MB |\n|---|---|---|---|')
        print('| `--help` | {:.2f} | | {:.0f} |'.format(*run_command('--help')))
        squares = photos(50)
        small = [picture(str(n), framed(image, 640, 480)) for n, image in enumerate(squares)]
        predict('One 640x480 picture', small[0])
        rows = [cv2.hconcat(squares[start : start + 4]) for start in range(0, 16, 4)]
        predict('16 hands in one picture', picture('many', cv2.vconcat(rows)))
        predict('24 megapixels', picture('large', framed(squares[0], 6000, 4000)))
        huge = picture('huge', framed(squares[0], 18960, 12640))
        predict('240 megapixels', huge)
        predict('A folder of three of those', linked([huge], 3))
        for count in (args.pictures // 10, args.pictures):
            predict(f'A folder of {count:,} pictures', linked(small, count), count)
        for title, size, count in (('1080p', (1920, 1080), args.frames), ('4K', (3840, 2160), 150)):
            frames = (framed(image, *size) for image in clip_frames(count))
            predict(
                f'{count} frames of {title}', write_clip(folder / f'{title}.mp4', frames), count
            )
        found = json.loads((folder / 'out' / 'predictions' / 'many.json').read_text())
        print(f'{len(found)} of the 16 hands were found.')


if __name__ == '__main__':
    main()
