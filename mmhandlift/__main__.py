"""``python -m mmhandlift``."""

import sys

from mmhandlift.cli import main

if __name__ == '__main__':
    sys.exit(main())
