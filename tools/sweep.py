"""Train and score HRNet's module counts: ``python tools/sweep.py CONFIG [--modules 1,3,3 ...]``."""

from mmhandlift.engine.sweep import sweep

if __name__ == '__main__':
    sweep()
