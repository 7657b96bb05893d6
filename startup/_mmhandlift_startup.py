"""Lets `mmhandlift.compat` repair OpenMMLab's modules, even if a script imports them first.

``mmhandlift.pth`` runs `install` as Python starts. Every program in the environment pays for that,
so this module stands outside the package and loads nothing until OpenMMLab is being imported.

Python 3.18 will ignore that line (PEP 829), and needs a ``mmhandlift.start`` here that holds
``_mmhandlift_startup:install``. There is none yet because Python 3.15 would prefer it, and would
import ``pkgutil`` and ``re`` into every program to read it.
"""

import sys


class _Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if not name.startswith(('mmcv.', 'mmengine.', 'mmpose.')):
            return None
        from mmhandlift import compat

        return compat.find_spec(name, path)


def install():
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
