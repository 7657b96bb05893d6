"""The renderer's public calls."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import cv2
import numpy as np

from mmhandlift.crop import Framing
from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix
from mmhandlift.skeleton import PALM, SIDES
from mmhandlift.synth import poses as pose_sampler
from mmhandlift.synth import rig, staging
from mmhandlift.synth.camera import augment_camera
from mmhandlift.synth.chance import pick
from mmhandlift.synth.drawing import MAX_HANDS, draw, without_unseen
from mmhandlift.synth.figure import Figure, Limb
from mmhandlift.synth.library import Folder, Library
from mmhandlift.synth.model import load_model
from mmhandlift.synth.scene import Hand, Placement, Scene, Seed

#: More than this many hands seldom find room in one picture.
MAX_SCENE_HANDS = 6
_HAND_COUNTS = (0, 0, 0, *[1] * 9, *[2] * 6, 3, 4)
_SIDES_PX = range(16, 4097)
_MOST_HIDDEN = 0.65
_PAPER_CROP = Framing()


class Renderer:
    """Draws labelled hands. The same seed gives the same scene in any process.

    Args:
        skins: A folder of MakeHuman skin textures.
        backgrounds: A folder of pictures with no hands.
        light_probes: A folder of panoramas in linear light, as `.npy` (RGB) or `.hdr`.
        poses: A folder of captured poses, which join the procedural ones.
        occluders: Whether other hands and objects may cover a hand.
        faults: Whether to add blur, noise, poor exposure and compression.

    Each folder may be a list of folders. Whatever has no folder is made procedurally.
    """

    def __init__(
        self,
        skins: Folder = None,
        backgrounds: Folder = None,
        light_probes: Folder = None,
        poses: Folder = None,
        occluders: bool = True,
        faults: bool = True,
    ) -> None:
        self.library = Library.from_folders(skins, backgrounds, light_probes, poses)
        self.occluders = occluders
        self.faults = faults

    def render_crop(
        self, seed: Seed, size: int, framing: Framing = _PAPER_CROP, empty: bool = False
    ) -> Scene:
        """Draw a `size` by `size` training crop, whose subject is ``hands[0]``.

        The crop that `framing` draws is folded into the camera, so nothing is warped. It is never
        mirrored, since both sides are drawn anyway. An `empty` crop has no hand, but often a face,
        an arm or something else that might pass for one.
        """
        _check_size(size, size)
        rng = _generator(seed)
        captured = self.library.poses
        if empty:
            scene = draw(rng, self.library, staging.stage_no_hand(rng, captured, size))
            return self._finish_crop(rng, scene)
        while True:
            alone = staging.stage_subject(rng, captured, size, framing)
            subject = alone.label(alone.figures[0], alone.figures[0].limbs[0])
            # The last try has no company, so it fails only if the hand's own arm hides it.
            for company in (True, True, False):
                stage = replace(alone, figures=list(alone.figures), things=[])
                if company:
                    staging.complete_crop(rng, captured, stage, self.occluders)
                scene = draw(rng, self.library, stage)
                first = scene.hands[0] if scene.hands else None
                shows = first and np.array_equal(first.joints_cam_mm, subject.joints_cam_mm)
                if first and shows and first.hidden <= _MOST_HIDDEN:
                    return self._finish_crop(rng, scene)

    def sample_labels(
        self, seed: Seed, size: int = 256, framing: Framing = _PAPER_CROP
    ) -> tuple[Hand, np.ndarray]:
        """The subject and the intrinsics of `render_crop`, without drawing, so `hidden` is 0.

        For the rare seed whose hand is lost behind its own sleeve, `render_crop` draws another.
        """
        _check_size(size, size)
        stage = staging.stage_subject(_generator(seed), self.library.poses, size, framing)
        return stage.label(stage.figures[0], stage.figures[0].limbs[0]), stage.intrinsics

    def render_scene(
        self, seed: Seed, size: tuple[int, int] = (320, 240), num_hands: int | None = None
    ) -> Scene:
        """Draw a whole picture of this width and height, with `num_hands` hands or else 0 to 4."""
        _check_size(*size)
        if num_hands is not None and num_hands not in range(MAX_SCENE_HANDS + 1):
            raise InputError(f'num_hands must be from 0 to {MAX_SCENE_HANDS}, not {num_hands}')
        rng = _generator(seed)
        wanted = pick(rng, _HAND_COUNTS) if num_hands is None else num_hands
        while True:
            stage = staging.stage_scene(rng, self.library.poses, size, wanted, self.occluders)
            scene = draw(rng, self.library, stage)
            if num_hands in (None, len(scene.hands)):
                spans = [np.ptp(hand.keypoints_px, axis=0).max() for hand in scene.hands]
                return self._augment(rng, scene, min([*spans, min(size) / 3]))

    def sample_pose(self, seed: Seed) -> np.ndarray:
        """Draw the angles of a `Placement`. A blend of two poses moves smoothly between them."""
        rng = _generator(seed)
        angles, _ = pose_sampler.sample_hand(rng, load_model().mean, self.library.poses)
        angles[: rig.HAND + 1] = pose_sampler.sample_limbs(rng)
        # A straight arm that hangs from an upright hand stays out of the camera's way.
        angles[rig.ANGLE['elbow']] = 15
        angles[rig.ANGLE['wrist_flex']] /= 2
        return angles

    def render_hands(
        self,
        hands: Sequence[Placement],
        seed: Seed,
        size: tuple[int, int] = (640, 480),
        intrinsics: np.ndarray | None = None,
    ) -> Scene:
        """Draw the given hands on their arms, as for one frame of a clip.

        The seed fixes the background, the light, the camera's faults and the person whose hand is
        at each place in the list. Move a hand out of view, and not out of the list, to keep the
        others as they are. The default camera is centred, with a focal length of the longer side.
        """
        _check_size(*size)
        if len(hands) > MAX_HANDS:
            raise InputError(f'At most {MAX_HANDS} hands can be drawn, not {len(hands)}')
        if intrinsics is None:
            intrinsics = camera_matrix(max(size), max(size), (size[0] - 1) / 2, (size[1] - 1) / 2)
        intrinsics = np.asarray(intrinsics, float)
        if intrinsics.shape != (3, 3) or not (intrinsics.diagonal() > 0).all():
            raise InputError(
                'The intrinsics must be a 3x3 camera matrix with focal lengths above 0'
            )
        builds, looks, faults = _generator(seed).spawn(3)
        figures = [_place(Figure.anyone(builds), hand) for hand in hands]
        stage = staging.Stage(size, intrinsics, np.eye(3), figures)
        # Exposing for the hands would make a clip flicker.
        return self._augment(faults, draw(looks, self.library, stage), min(size) / 6, metered=False)

    def _augment(
        self, rng: np.random.Generator, scene: Scene, hand_px: float, metered: bool = True
    ) -> Scene:
        if not self.faults:
            return scene
        level = cv2.mean(scene.image, scene.mask)[1] if metered and scene.hands else 100
        return replace(scene, image=augment_camera(rng, scene.image, hand_px, level))

    def _finish_crop(self, rng: np.random.Generator, scene: Scene) -> Scene:
        scene = self._augment(rng, scene, 0.65 * len(scene.image))
        if self.occluders and rng.random() < 0.12:
            _blacken_edge(rng, scene)
            return without_unseen(scene)
        return scene


def _blacken_edge(rng: np.random.Generator, scene: Scene) -> None:
    """Show a picture's edge, as a crop does that reaches past it. It may take a fingertip."""
    size = len(scene.image)
    angle = rng.uniform(0, 2 * np.pi)
    outwards, along = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
    centre = np.full(2, size / 2)
    edge = size * rng.uniform(0.2, 0.5)
    if scene.hands:
        reaches = (scene.hands[0].keypoints_px - centre) @ outwards
        edge = max(reaches.max() + size * rng.uniform(-0.1, 0.15), np.median(reaches) + 0.1 * size)
    corners = np.array([(0, -1), (0, 1), (1, 1), (1, -1)]) @ [outwards, along] * size
    polygon = np.rint(centre + edge * outwards + corners).astype(np.int32)
    before = np.bincount(scene.mask.ravel(), minlength=len(scene.hands) + 1)
    mask = scene.mask.copy()
    cv2.fillConvexPoly(mask, polygon, (0,))
    after = np.bincount(mask.ravel(), minlength=len(before))
    if scene.hands and (1 - scene.hands[0].hidden) * after[1] < (1 - _MOST_HIDDEN) * before[1]:
        return
    scene.mask = mask
    cv2.fillConvexPoly(scene.image, polygon, (0, 0, 0))
    for hand, share in zip(scene.hands, after[1:] / before[1:], strict=True):
        hand.hidden = float(1 - (1 - hand.hidden) * share)


def _place(figure: Figure, hand: Placement) -> Figure:
    pose, position_mm, turned = (
        np.array(values, float) for values in (hand.pose, hand.position_mm, hand.rotation)
    )
    if hand.side not in SIDES:
        raise InputError(f"A hand's side must be 'left' or 'right', not {hand.side!r}")
    for name, values, shape in (
        ('pose', pose, (rig.NUM_ANGLES,)),
        ('position_mm', position_mm, (3,)),
        ('rotation', turned, (3, 3)),
    ):
        if values.shape != shape or not np.isfinite(values).all():
            raise InputError(f"A hand's {name} must be finite and of shape {shape}")
    if not np.allclose(turned @ turned.T, np.eye(3), atol=1e-4) or np.linalg.det(turned) < 0:
        raise InputError("A hand's rotation must neither stretch nor mirror it")
    limb = Limb.posed(figure.skeleton, SIDES.index(hand.side), pose, np.zeros(7))
    figure = figure.with_limb(limb).moved(turned @ limb.hand_axes.T)
    return figure.moved(np.eye(3), position_mm - figure.joints_cam_mm(limb)[PALM])


def _generator(seed: Seed) -> np.random.Generator:
    try:
        parts = [seed] if isinstance(seed, Integral) else list(seed)  # type: ignore[arg-type]
        # NumPy pads a seed with zeros, which would make 7 and (7, 0) the same.
        return np.random.default_rng([*parts, len(parts)])
    except (TypeError, ValueError) as error:
        raise InputError(f'A seed must be whole numbers from 0 up, not {seed!r}') from error


def _check_size(width: int, height: int) -> None:
    if not all(isinstance(side, Integral) and side in _SIDES_PX for side in (width, height)):
        raise InputError(
            f'A side must be from {_SIDES_PX[0]} to {_SIDES_PX[-1]} pixels, not {width} by {height}'
        )
