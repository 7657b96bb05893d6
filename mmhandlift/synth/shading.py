"""Colours the samples that the rasteriser kept.

Colours are BGR. Light is linear, and bytes are taken to hold its square root. A pixel has two by
two samples, and is shaded once unless an edge crosses it.
"""

import math
from typing import NamedTuple

import numpy as np

from mmhandlift.synth.raster import FACE_BITS, Samples
from mmhandlift.synth.shadows import NUM_LAMPS, Light, sunlit
from mmhandlift.synth.vectors import (
    Index,
    Vec,
    add,
    clamp,
    dot,
    lean_kernel,
    mix,
    multiply,
    row,
    scale,
    sub,
    unit,
)

#: Rows of `Material.skin`. Each is a colour and a strength; the tint's strength is the gloss.
TINT, PALM, FLUSH, CREASE, NAIL = range(5)
#: Columns of `Material.cloths`: three colours, then single values.
PATTERN, REPEATS, GLOSS = 9, 10, 11
# Red travels furthest in flesh, so it fills shadows and wraps this far past a lamp's horizon.
_THROUGH_FLESH = 0.16, 0.33, 1.0
_WRAP = 0.3
# Fragments are lit in batches. Each field has a run of its own, so the compiler takes four at once.
_BATCH = 136
_POINT, _NORMAL, _COLOUR, _FINISH, _PLACE = (3 * _BATCH * field for field in range(5))
_SUN = 15 * _BATCH
_FACE_MASK = (1 << FACE_BITS) - 1


class Material(NamedTuple):
    """How a mesh looks.

    Attributes:
        texture: ``(T, T, 3)`` bytes of skin.
        details: The model's.
        skin: ``(5, 4)`` changes to that skin.
        patterns: ``(P, N, N, 3)`` tiles, of which the first two channels mix in a cloth's second
            and third colours, and the last shades it.
        cloths: ``(zones, 12)``, the garment of each zone.
    """

    texture: np.ndarray
    details: np.ndarray
    skin: np.ndarray
    patterns: np.ndarray
    cloths: np.ndarray


class Mesh(NamedTuple):
    """Something to draw, in the camera's frame. `model.Surface` describes most fields.

    Attributes:
        cover: ``(V,)`` positive where the zone's garment hides the skin.
        openness: ``(V,)`` share of the surroundings that each vertex sees.
    """

    vertices: np.ndarray
    normals: np.ndarray
    cover: np.ndarray
    openness: np.ndarray
    faces: np.ndarray
    uv: np.ndarray
    face_zones: np.ndarray
    face_hand: np.ndarray


@lean_kernel
def _texel(image: np.ndarray, u: float, v: float) -> tuple[float, float, float, float]:
    """Bilinear values in [0, 1] of a repeating image, whose side is a power of two."""
    size = image.shape[0]
    x, y = u * size + (64 * size - 0.5), v * size + (64 * size - 0.5)
    dx, dy = x - int(x), y - int(y)
    x0, x1 = np.uint64(int(x) & size - 1), np.uint64(int(x) + 1 & size - 1)
    y0, y1 = np.uint64(int(y) & size - 1), np.uint64(int(y) + 1 & size - 1)
    a, b = (1 - dx) * (1 - dy) / 255, dx * (1 - dy) / 255
    c, d = (1 - dx) * dy / 255, dx * dy / 255
    last = np.uint64(image.shape[2] - 1)
    return (
        a * image[y0, x0, 0] + b * image[y0, x1, 0] + c * image[y1, x0, 0] + d * image[y1, x1, 0],
        a * image[y0, x0, 1] + b * image[y0, x1, 1] + c * image[y1, x0, 1] + d * image[y1, x1, 1],
        a * image[y0, x0, 2] + b * image[y0, x1, 2] + c * image[y1, x0, 2] + d * image[y1, x1, 2],
        a * image[y0, x0, last]
        + b * image[y0, x1, last]
        + c * image[y1, x0, last]
        + d * image[y1, x1, last],
    )


@lean_kernel
def _skin(material: Material, u: float, v: float) -> tuple[Vec, float]:
    skin = material.skin
    crease, palm, nail, flush = _texel(material.details, u, v)
    colour = multiply(_texel(material.texture, u, v)[:3], row(skin, TINT, 0))
    colour = mix(colour, multiply(colour, row(skin, PALM, 0)), palm * skin[PALM, 3])
    colour = mix(colour, multiply(colour, row(skin, FLUSH, 0)), flush * skin[FLUSH, 3])
    colour = mix(colour, multiply(colour, row(skin, CREASE, 0)), crease * skin[CREASE, 3])
    colour = mix(colour, row(skin, NAIL, 0), nail * skin[NAIL, 3])
    return colour, skin[TINT, 3] * (1 - crease) + 0.15 * nail


@lean_kernel
def _cloth(material: Material, zone: int, u: float, v: float) -> tuple[Vec, float]:
    cloths = material.cloths
    tile, repeats = material.patterns[int(cloths[zone, PATTERN])], cloths[zone, REPEATS]
    second, third, shade, _ = _texel(tile, u * repeats, v * repeats)
    colour = mix(row(cloths, zone, 0), row(cloths, zone, 3), second)
    return scale(mix(colour, row(cloths, zone, 6), third), shade), cloths[zone, GLOSS]


@lean_kernel
def _get(batch: np.ndarray, at: int) -> Vec:
    return batch[np.uint64(at)], batch[np.uint64(at + _BATCH)], batch[np.uint64(at + 2 * _BATCH)]


@lean_kernel
def _set(batch: np.ndarray, at: int, values: Vec) -> None:
    batch[np.uint64(at)], batch[np.uint64(at + _BATCH)], batch[np.uint64(at + 2 * _BATCH)] = values


@lean_kernel
def _expose(light: float) -> float:
    """The value that a camera stores. It rolls highlights off instead of cutting them."""
    value = math.sqrt(light)
    excess = max(value - 0.75, 0.0)
    return value - excess + excess / (1 + 3 * excess)


@lean_kernel
def _light_batch(lamps: np.ndarray, batch: np.ndarray, count: int, canvas: np.ndarray) -> None:
    """Light the fragments, and add them to the canvas."""
    towards, sun = row(lamps, 0, 0), row(lamps, 0, 3)
    for n in range(count):
        view, normal = unit(scale(_get(batch, _POINT + n), -1.0)), _get(batch, _NORMAL + n)
        albedo, (gloss, openness, flesh) = _get(batch, _COLOUR + n), _get(batch, _FINISH + n)
        grazing = (1 - clamp(dot(normal, view))) ** 4
        room = 0.0, 0.0, 0.0
        for lamp in range(1, NUM_LAMPS):
            # These lamps are broad, and together stand for the whole room.
            room = add(room, row(lamps, lamp, 3), (dot(normal, row(lamps, lamp, 0)) + 1) ** 2 / 4)
        bounced = 0.4 * flesh * (1 - openness)
        diffuse = multiply(room, add((openness, openness, openness), _THROUGH_FLESH, bounced))
        facing, lit = dot(normal, towards), batch[np.uint64(_SUN + n)] * (0.6 + 0.4 * openness)
        direct = max(facing + 0.08, 0.0) / 1.08
        wrapped = flesh * 0.6 * (max(facing + _WRAP, 0.0) / (1 + _WRAP) - direct)
        reached = add((direct, direct, direct), _THROUGH_FLESH, wrapped)
        diffuse = multiply(add(diffuse, multiply(sun, reached), lit), multiply(albedo, albedo))
        halfway = add(towards, view, 1.0)
        peak = (max(dot(normal, halfway), 0.0) ** 2 / (dot(halfway, halfway) + 1e-9)) ** 8
        glint = lit * direct * (peak * (0.6 + 1.2 * peak) + 2.5 * grazing)
        specular = add(scale(room, openness * (0.12 + 1.5 * grazing)), sun, glint)
        blue, green, red = add(diffuse, specular, gloss)
        _set(batch, _COLOUR + n, (_expose(blue), _expose(green), _expose(red)))
    for n in range(count):
        x, y, share = _get(batch, _PLACE + n)
        for channel, value in enumerate((*_get(batch, _COLOUR + n), 1.0)):
            canvas[np.uint32(y), np.uint32(x), channel] += value * share


def shade(
    mesh: Mesh,
    material: Material,
    light: Light,
    screen: np.ndarray,
    number: int,
    box: tuple[int, int, int, int],
    samples: Samples,
    canvas: np.ndarray,
) -> None:
    """Add mesh `number` to a ``(H, W, 4)`` canvas of premultiplied colour and coverage."""
    if box[0] < box[2]:
        _shade(mesh, material, light, screen, number, box, samples, canvas, np.empty(16 * _BATCH))


@lean_kernel
def _shade(
    mesh: Mesh,
    material: Material,
    light: Light,
    screen: np.ndarray,
    number: int,
    box: tuple[int, int, int, int],
    samples: Samples,
    canvas: np.ndarray,
    batch: np.ndarray,
) -> None:
    owners, nearness = samples.faces, samples.nearness
    waiting = 0
    for y in range(box[1] >> 1, box[3] + 1 >> 1):
        for x in range(box[0] >> 1, box[2] + 1 >> 1):
            left = 0
            for sample in range(4):
                left |= (owners[_sample(x, y, sample)] >> FACE_BITS == number) << sample
            sample = -1
            while left:
                sample += 1
                if not left >> sample & 1:
                    continue
                near, face = nearness[_sample(x, y, sample)], owners[_sample(x, y, sample)]
                count, at_x, at_y = 0, 0, 0
                for other in range(4):
                    # Samples within 5 mm of this one's depth are the same surface.
                    same = abs(nearness[_sample(x, y, other)] - near) < 5 * near * near
                    joins = left >> other & same
                    left ^= joins << other
                    count += joins
                    at_x, at_y = at_x + (other & joins), at_y + (other >> 1 & joins)
                at = 2 * x + at_x / count, 2 * y + at_y / count, 0.0
                _gather(mesh, material, screen, face & _FACE_MASK, at, batch, waiting)
                _set(batch, _PLACE + waiting, (float(x), float(y), count / 4))
                waiting += 1
            if waiting > _BATCH - 4:
                _flush(light, batch, waiting, canvas)
                waiting = 0
    _flush(light, batch, waiting, canvas)


@lean_kernel
def _flush(light: Light, batch: np.ndarray, count: int, canvas: np.ndarray) -> None:
    for n in range(count):
        normal, lit = unit(_get(batch, _NORMAL + n)), 0.0
        _set(batch, _NORMAL + n, normal)
        if dot(normal, row(light.lamps, 0, 0)) > -_WRAP:
            lit = sunlit(light, add(_get(batch, _POINT + n), normal, 1.5 + light.softness), 1.0)
        batch[np.uint64(_SUN + n)] = lit
    _light_batch(light.lamps, batch, count, canvas)


@lean_kernel
def _sample(x: int, y: int, sample: int) -> tuple[np.uint64, np.uint64]:
    """The row and column of one of a pixel's four samples."""
    return np.uint64(2 * y + (sample >> 1)), np.uint64(2 * x + (sample & 1))


@lean_kernel
def _gather(
    mesh: Mesh,
    material: Material,
    screen: np.ndarray,
    triangle: int,
    at: Vec,
    batch: np.ndarray,
    n: int,
) -> None:
    """Make fragment `n` the surface of a triangle at a point of the screen."""
    face, uv = np.uint64(triangle), mesh.uv
    i, j, k = (
        np.uint64(mesh.faces[face, 0]),
        np.uint64(mesh.faces[face, 1]),
        np.uint64(mesh.faces[face, 2]),
    )
    p, q, r = sub(row(screen, i, 0), at), sub(row(screen, j, 0), at), sub(row(screen, k, 0), at)
    a = max(q[1] * r[0] - q[0] * r[1], 1e-9) * p[2]
    b = max(r[1] * p[0] - r[0] * p[1], 0.0) * q[2]
    c = max(p[1] * q[0] - p[0] * q[1], 0.0) * r[2]
    a, b, c = scale((a, b, c), 1 / (a + b + c))
    u = a * uv[face, 0, 0] + b * uv[face, 1, 0] + c * uv[face, 2, 0]
    v = a * uv[face, 0, 1] + b * uv[face, 1, 1] + c * uv[face, 2, 1]
    openness = a * mesh.openness[i] + b * mesh.openness[j] + c * mesh.openness[k]
    cover = a * mesh.cover[i] + b * mesh.cover[j] + c * mesh.cover[k]
    if cover > 0:
        albedo, gloss = _cloth(material, mesh.face_zones[face], u, v)
    else:
        albedo, gloss = _skin(material, u, v)
        # A hem shades the skin beside it.
        openness *= 0.4 + 0.6 * clamp(-cover / 12)
    _set(batch, _POINT + n, _blend(mesh.vertices, i, j, k, (a, b, c)))
    _set(batch, _NORMAL + n, _blend(mesh.normals, i, j, k, (a, b, c)))
    _set(batch, _COLOUR + n, albedo)
    _set(batch, _FINISH + n, (gloss, openness, 1.0 * (cover <= 0)))


@lean_kernel
def _blend(values: np.ndarray, i: Index, j: Index, k: Index, shares: Vec) -> Vec:
    total = add(scale(row(values, i, 0), shares[0]), row(values, j, 0), shares[1])
    return add(total, row(values, k, 0), shares[2])


@lean_kernel
def composite(canvas: np.ndarray, image: np.ndarray) -> None:
    """Lay a canvas over an image of bytes, in place."""
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if canvas[y, x, 3] > 0:
                for channel in range(3):
                    behind = image[y, x, channel] * (1 - canvas[y, x, 3])
                    image[y, x, channel] = min(behind + 255 * canvas[y, x, channel] + 0.5, 255)


@lean_kernel
def label_pixels(
    samples: Samples,
    number: int,
    face_hand: np.ndarray,
    hand_values: np.ndarray,
    box: tuple[int, int, int, int],
    mask: np.ndarray,
    shown: np.ndarray,
) -> None:
    """Mark the pixels at least half on a hand of mesh `number`, and count each hand's samples."""
    for y in range(box[1] >> 1, box[3] + 1 >> 1):
        for x in range(box[0] >> 1, box[2] + 1 >> 1):
            count = 0
            for sample in range(4):
                owner = samples.faces[_sample(x, y, sample)]
                if owner >> FACE_BITS == number:
                    value = hand_values[face_hand[owner & _FACE_MASK]]
                    shown[value] += 1
                    count += value > 0
                    if count == 2 and value:
                        mask[y, x] = value
