"""Hands that are rendered as they are asked for, so that training needs no files."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from mmpose.registry import DATASETS

from mmhandlift.crop import Crop, Framing, joint_boxes
from mmhandlift.datasets.base import HandDataset, data_path, hand_sample
from mmhandlift.datasets.transforms import Sample, no_hand, sample_rng
from mmhandlift.skeleton import NUM_JOINTS, SIDES
from mmhandlift.synth import Renderer

_MOST_KEPT = 4096
# A detector need not find a hand of which this share is covered.
_MOST_HIDDEN = 0.75


def build_renderer(config: Mapping[str, Any]) -> Renderer:
    """A `Renderer` whose folders may start with ``$MMHANDLIFT_DATA``."""

    def expand(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(expand, value))
        return data_path(value) if isinstance(value, str) else value

    return Renderer(**{key: expand(value) for key, value in config.items()})


@DATASETS.register_module()
class RenderedHandDataset(HandDataset):
    """Sample i is a function of `seed` and i alone. Sets with different seeds share no sample.

    A render is already the crop, with its framing folded into the camera, so the pipeline's
    `CropHand` leaves it as it is.

    Args:
        count: How many samples there are. It costs nothing to have more than a run will draw.
        seed: Which set this is.
        size: The side of a render.
        framing: Arguments of `Framing`. The default is the paper's crop.
        empty: The share of crops that hold no hand.
        repeats: Use each render this many times in its epoch, mirrored and zoomed a little at
            random. It saves time where one process both renders and trains.
        renderer: Arguments of the `Renderer`, such as its folders of skins and backgrounds.
    """

    NAME = 'rendered'

    def __init__(
        self,
        count: int,
        seed: int,
        size: int,
        framing: Mapping[str, Any] | None = None,
        empty: float = 0.0,
        repeats: int = 1,
        renderer: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self._count, self.seed, self.size, self.empty = count, seed, size, empty
        self.repeats = repeats
        self._recent: dict[int, Sample] = {}
        self.framing = Framing(**framing or {})
        self.renderer = build_renderer(renderer or {})
        super().__init__(**kwargs)

    def count(self) -> int:
        return self._count

    def has_3d(self) -> bool:
        return not self.per_picture

    def read(self, index: int, with_picture: bool) -> Sample:
        centre = (self.size - 1) / 2
        if self.repeats == 1 or not with_picture:
            return dict(self._render(index, with_picture), crop=Crop(centre, centre, self.size))
        if index not in self._recent:
            self._recent[index] = self._render(index, with_picture)
            if len(self._recent) > _MOST_KEPT:
                del self._recent[next(iter(self._recent))]
        rng = sample_rng()
        side = self.size * rng.uniform(0.88, 1)
        x, y = centre + rng.uniform(-0.5, 0.5, 2) * (self.size - side)
        return dict(self._recent[index], crop=Crop(x, y, side, mirrored=bool(rng.integers(2))))

    def _render(self, index: int, with_picture: bool) -> Sample:
        seed, sample = (self.seed, index), {}
        if self.per_picture:
            scene = self.renderer.render_scene(seed, (self.size, self.size))
            boxes = [joint_boxes(hand.keypoints_px, hand.visible) for hand in scene.hands]
            keypoints = [hand.keypoints_px for hand in scene.hands if hand.hidden < _MOST_HIDDEN]
            hidden = [
                box for box, h in zip(boxes, scene.hands, strict=True) if h.hidden >= _MOST_HIDDEN
            ]
            return dict(
                img=scene.image,
                picture_boxes=np.array(boxes, 'f4').reshape(-1, 4),
                picture_keypoints=np.array(keypoints, 'f4').reshape(-1, NUM_JOINTS, 2),
                ignored_boxes=np.array(hidden, 'f4').reshape(-1, 4),
            )
        if with_picture:
            empty = np.random.default_rng([*seed, 0, 1]).random() < self.empty
            scene = self.renderer.render_crop(seed, self.size, self.framing, empty=empty)
            sample['img'] = scene.image
            if not scene.hands:
                box = np.array([[0, 0, self.size - 1, self.size - 1]], np.float32)
                return dict(sample | no_hand(), bbox=box, bbox_score=np.ones(1, np.float32))
            hand, intrinsics = scene.hands[0], scene.intrinsics
        else:
            hand, intrinsics = self.renderer.sample_labels(seed, self.size, self.framing)
        side = SIDES.index(hand.side)
        return sample | hand_sample(
            hand.keypoints_px, hand.visible, hand.joints_cam_mm, side, intrinsics
        )
