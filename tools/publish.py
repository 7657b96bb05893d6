"""Keep only a checkpoint's weights: ``python tools/publish.py CHECKPOINT OUT.safetensors``."""

import argparse

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    parser.add_argument('out')
    args = parser.parse_args()

    from mmhandlift.models.weights import publish

    publish(args.checkpoint, args.out)
