"""Score checkpoints side by side: ``python tools/compare.py CONFIG CHECKPOINT [...]``."""

from mmhandlift.engine.scripts import compare

if __name__ == '__main__':
    compare()
