"""What the fast precisions cost in accuracy, for the bundled model on labelled hands.

It scores validation/{real_world,hagrid,no_hands,no_hands_wide} and rhd/ under $MMHANDLIFT_DATA.
"""

import accuracy_sets as sets
from speed import RUNTIMES

from mmhandlift import HandInferencer
from mmhandlift.evaluation.whole_picture import match, summarise
from mmhandlift.files import weights_path


def main() -> None:
    floats = dict(
        weights=weights_path('bundled_pose'), finder_weights=weights_path('bundled_finder')
    )
    systems = {'32-bit floats': HandInferencer(**floats)}
    systems |= {f'bundled graphs, {r}': HandInferencer(runtime=r) for r in RUNTIMES}
    samples = [each for name in ('real_world', 'rhd', 'hagrid') for each in sets.labelled(name)]
    print('| Precision | PCK | 3D, mm | Pictures with a false hand |\n|---|---|---|---|')
    for name, inferencer in systems.items():
        found = (r['predictions'][0] for r in inferencer([s['img_path'] for s in samples]))
        scores = summarise(list(map(match, samples, found, strict=True)))
        false = sum(bool(r['predictions'][0]) for r in inferencer(sets.without_hands()))
        print(f'| {name} | {scores["pck"]:.4f} | {scores["error_3d_mm"]:.2f} | {false} |')


if __name__ == '__main__':
    main()
