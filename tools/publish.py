"""Keep only a checkpoint's weights: ``python tools/publish.py CHECKPOINT OUT.safetensors``."""

from mmhandlift.engine.scripts import publish

if __name__ == '__main__':
    publish()
