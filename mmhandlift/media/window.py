"""A window on the screen."""

import os
import sys
from collections.abc import Sequence

import cv2
import numpy as np

from mmhandlift.errors import InputError

_TITLE = 'mmhandlift'
_QUIT_KEYS = (ord('q'), 27)


class Window:
    """Shows pictures one after another, or does nothing if it is not `wanted`."""

    def __init__(self, wanted: bool) -> None:
        # Without a display, OpenCV's Qt aborts the whole process.
        displays = ('DISPLAY', 'WAYLAND_DISPLAY')
        if wanted and sys.platform == 'linux' and not any(map(os.environ.get, displays)):
            raise InputError('show needs a display, and there is none; write to a folder instead')
        self._wanted, self._open = wanted, False

    def show(self, images_rgb: Sequence[np.ndarray], wait: bool) -> bool:
        """Show pictures, with `wait` until a key is pressed. False once Q or Esc asks to stop."""
        for image in images_rgb if self._wanted else ():
            cv2.imshow(_TITLE, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
            self._open = True
            if cv2.waitKey(0 if wait else 1) in _QUIT_KEYS:
                return False
        return True

    def close(self) -> None:
        """Take the window away."""
        if self._open:
            cv2.destroyAllWindows()
