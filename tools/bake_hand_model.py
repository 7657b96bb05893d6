"""Bake the renderer's body from the MakeHuman files in `anny` (pip install '.[bake]')."""

import argparse
from pathlib import Path

from mmhandlift.engine.scripts import training_script
from mmhandlift.kinematics.anatomy import BODY_ASSET


@training_script('tools/bake_hand_model.py')
def main() -> None:
    from mmhandlift.synth.bake.body import bake

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--out', type=Path, default=BODY_ASSET, help="default: the package's own")
    out = parser.parse_args().out
    bake(out)
    print(f'Wrote {out} ({out.stat().st_size / 1e6:.2f} MB)')


if __name__ == '__main__':
    main()
