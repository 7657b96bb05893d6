"""Lets `mmhandlift.compat` repair OpenMMLab's modules, even if a script imports them first.

Python runs `install` as it starts: from ``mmhandlift.start`` on 3.15 and later (PEP 829), and from
``mmhandlift.pth`` before that. Every program in the environment pays for it, so this module stands
outside the package and loads nothing until OpenMMLab is being imported.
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
