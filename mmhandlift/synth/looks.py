"""Draws how a person or an object looks: skin, nails, clothes and hair."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from mmhandlift.synth import patterns
from mmhandlift.synth.chance import log_uniform, pick
from mmhandlift.synth.library import read_skin
from mmhandlift.synth.model import ZONES, load_model
from mmhandlift.synth.patterns import any_colour, skin_tone
from mmhandlift.synth.shading import CREASE, FLUSH, NAIL, PALM, TINT, Material

_HAIR_COLOURS = (
    (0.1, 0.1, 0.11),
    (0.13, 0.17, 0.24),
    (0.2, 0.3, 0.42),
    (0.42, 0.6, 0.72),
    (0.6,) * 3,
)
_GLOVED = 0.05
_RED_POLISH = np.array([0.15, 0.1, 0.7])


@dataclass(frozen=True)
class Outfit:
    """All of a person but build and limbs.

    Attributes:
        material: Skin and cloth.
        cuts: For each zone, the inset of its garment's hem, its slack in mm, and its folds' phase.
        head_turn: Pitch and yaw in radians.
        relief: How far the skin's normals stray, which stands for bones and folds under it.
        lightness: Of the skin, from 0 to 1.
    """

    material: Material
    cuts: np.ndarray
    head_turn: tuple[float, float]
    relief: float
    lightness: float


def sample_outfit(rng: np.random.Generator, skins: Sequence[Path]) -> Outfit:
    """Draw an outfit. Everyone wears at least a short-sleeved shirt and shorts."""
    shirt, trousers = _cloth(rng, 4, 22), _cloth(rng, 4, 22)
    hair = np.array(pick(rng, _HAIR_COLOURS[: pick(rng, (2, 5))]))
    cloths = {
        'arm': shirt,
        'torso': shirt,
        'leg': trousers,
        'foot': trousers,
        'head': (*hair, *hair * 1.4, *hair, patterns.HAIR, 8, 0.03),
        'eye': (0.66, 0.68, 0.72, *hair * 0.8, 0.03, 0.03, 0.03, patterns.EYE, 1, 0.2),
    }
    a, b, c, d, e, slack, volume, phase = rng.random(8).tolist()
    sleeve_mm = 5 + 45 * b if a < 0.33 else 50 + 170 * b if a < 0.48 else 290 + 90 * b
    cuts = {
        'arm': (sleeve_mm, 3 + 11 * slack, phase),
        'torso': (85 + 60 * c**2, 5 + 11 * slack, phase),
        'leg': (0 if d < 0.7 else 750 * d - 220, 5 + 11 * slack, phase),
        'foot': (0, 5, 0),
        'head': (-18 + 28 * e, 3 + 20 * volume, phase),
        'eye': (0, 0, 0),
    }
    if rng.random() < _GLOVED:
        # A glove is a tight sleeve whose hem lies past the fingertips.
        cuts['arm'], cloths['arm'] = (-400, 0.5 + 1.5 * slack, phase), _cloth(rng, 20, 60)
    # Even light and a camera's denoising leave many a hand with next to no detail.
    smooth = rng.random() < 0.25
    texture, skin, tone = _skin(rng, pick(rng, skins) if skins and not smooth else None)
    detail = rng.uniform(0.1, 0.7) if smooth else 1
    skin[[FLUSH, CREASE, NAIL], 3] *= detail
    material = Material(
        texture, load_model().details, skin, patterns.tiles(), np.array([cloths[z] for z in ZONES])
    )
    pitch, yaw = rng.triangular(-0.35, 0, 0.35), rng.triangular(-0.8, 0, 0.8)
    hems = np.array([cuts[zone] for zone in ZONES], float)
    return Outfit(material, hems, (pitch, yaw), detail * rng.uniform(-0.2, 0.2), tone.mean())


def object_material(rng: np.random.Generator) -> Material:
    """Draw the look of something that is all one zone, and has no skin."""
    cloth = np.array([(*_cloth(rng, 0.3, 2)[:-1], log_uniform(rng, 0.02, 0.5))])
    return Material(
        patterns.mottled_skin(), load_model().details, np.zeros((5, 4)), patterns.tiles(), cloth
    )


def _cloth(rng: np.random.Generator, fewest: float, most: float) -> tuple[float, ...]:
    first, second, third = (any_colour(rng) for _ in range(3))
    if rng.random() < 0.5:
        second, third = first * 0.85, first
    tile = pick(rng, range(patterns.PLAIN, patterns.NUM_TILES))
    return (
        *first.tolist(),
        *second.tolist(),
        *third.tolist(),
        tile,
        log_uniform(rng, fewest, most),
        0.005,
    )


def _skin(rng: np.random.Generator, path: Path | None) -> tuple[np.ndarray, ...]:
    """The texture, the changes to it, and the colour that results on the back of the hand."""
    texture = read_skin(path) if path else patterns.mottled_skin()
    back, palm = _hand_colours(path)
    tone = skin_tone(rng)
    gloss, own, paler, flush, crease, nail, painted = rng.random(7).tolist()
    # Palms have little pigment, so they differ from the back most on dark skin.
    has_pale_palm = palm.mean() > 1.2 * back.mean()
    if path:
        # A skin keeps its lightness if its palm depends on it, and all move some way to a new hue.
        if has_pale_palm:
            tone = tone * (back.mean() / tone.mean()) ** 0.85
        tone += (back * tone.mean() / back.mean() - tone) * 0.6 * own
    wanted_palm = tone + np.maximum((0.58, 0.65, 0.85) - tone, 0) * 0.6 * paler**1.5
    # Fair skin is often as pink on the back, and its palm may be the darker side.
    if tone.mean() > 0.5 and rng.random() < 0.5:
        tone = wanted_palm * rng.uniform(0.97, 1.12)
    skin = np.empty((5, 4))
    skin[TINT] = *(tone / back), 0.015 + 0.11 * gloss**2
    to_palm = wanted_palm / (palm * tone / back)
    skin[PALM] = *(to_palm / to_palm.mean() if has_pale_palm else to_palm), 1
    skin[FLUSH] = 0.8, 0.78, 0.96, 0.1 + 0.8 * flush
    skin[CREASE] = 0.5, 0.52, 0.66, (0.15 + 0.6 * crease) if path else (0.35 + 0.55 * crease)
    skin[NAIL] = *(0.65 * wanted_palm + np.array([0.24, 0.24, 0.31])), 0.3 + 0.6 * nail
    if painted < 0.08:
        skin[NAIL] = *pick(rng, (any_colour(rng), _RED_POLISH)), 1
    return texture, skin, tone


@lru_cache(maxsize=1024)
def _hand_colours(path: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """The median colours of a skin on the back of the hand and on the palm."""
    texture = read_skin(path) if path else patterns.mottled_skin()
    model = load_model()
    u, v = model.body.uv[model.body.face_hand > 0].mean(axis=1).T
    colours, details = (
        image[(v * len(image)).astype(int), (u * len(image)).astype(int)] / 255
        for image in (texture, model.details)
    )
    on_palm = details[:, 1] > 0.5
    back, palm = (np.median(colours[where], axis=0) + 0.01 for where in (~on_palm, on_palm))
    return back, palm
