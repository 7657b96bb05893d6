"""What sinks are given. A sink is a context manager that gives a function to write with."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmhandlift.options import Options
from mmhandlift.results import Report, Result
from mmhandlift.visualization import draw_hands

type Sink[T] = AbstractContextManager[Callable[[T], object]]
#: From what follows NAME in a file's name to where that file is to be written.
type PathFor = Callable[[str], Path]


@dataclass(eq=False)
class Frame:
    """A picture or one frame of a clip with its hands, for the sinks of its source.

    Attributes:
        image: In BGR order.
        time_s: None for a picture.
        result: What the user gets.
    """

    image: np.ndarray
    time_s: float | None
    reports: list[Report]
    result: Result
    options: Options

    @cached_property
    def drawing(self) -> np.ndarray:
        """The hands on the picture and beside it, in BGR order."""
        return draw_hands(
            self.image,
            [report.as_dict() for report in self.reports],
            panel=True,
            kpt_thr=self.options['kpt_thr'],
            draw_bbox=self.options['draw_bbox'],
            radius=self.options['radius'],
            thickness=self.options['thickness'],
        )


class Row(NamedTuple):
    """A `Frame` without its pixels, for the sinks that cover a whole call.

    Attributes:
        size: The picture's width and height.
        file: A picture file that shows it, if a sink needs one.
    """

    result: Result
    size: tuple[int, int]
    file: Path | None
