"""Score a checkpoint: ``python tools/test.py CONFIG CHECKPOINT``."""

from mmhandlift.engine.scripts import test

if __name__ == '__main__':
    test()
