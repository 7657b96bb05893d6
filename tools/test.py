"""Score a checkpoint: ``python tools/test.py CONFIG CHECKPOINT``."""

from mmhandlift.engine.scripts import score

if __name__ == '__main__':
    score()
