"""Train a config: ``python tools/train.py configs/hrnet_rhd_stb.py``."""

from mmhandlift.engine.scripts import train

if __name__ == '__main__':
    train()
