"""Colours the samples that the rasteriser kept.

Colours are BGR. Light is linear, and bytes are taken to hold its square root. A pixel has two by
two samples, and is shaded once unless an edge crosses it.
"""

import math
from typing import NamedTuple

import numpy as np

from mmhandlift.synth.raster import FACE_BITS, Samples
from mmhandlift.synth.vectors import (
    Vec,
    add,
    clamp,
    dot,
    kernel,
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
_TAPS = np.array([(math.cos(2.4 * i), math.sin(2.4 * i)) for i in range(6)])
_TAPS *= np.sqrt((np.arange(6)[:, None] + 0.5) / 6)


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


class Light(NamedTuple):
    """The light in the camera's frame.

    Attributes:
        lamps: ``(L, 6)`` directions to distant lamps, and their colours. The first casts shadows.
        to_shadows: ``(3 * M, 4)`` matrices from the camera's frame to each shadow map.
        shadows: ``(M, S, S)`` nearness to the first lamp, in mm.
        softness: The penumbra's radius, in texels of a shadow map.
    """

    lamps: np.ndarray
    to_shadows: np.ndarray
    shadows: np.ndarray
    softness: float


@kernel
def occlude(
    vertices: np.ndarray,
    normals: np.ndarray,
    chosen: np.ndarray,
    capsules: np.ndarray,
    openness: np.ndarray,
) -> None:
    """Lower the openness of the chosen vertices by the sky that each capsule takes from them."""
    count = len(chosen)
    # One array a coordinate lets the compiler work on eight vertices at once.
    x, y, z = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    i, j, k = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    seen = np.ones(count, np.float32)
    for n in range(count):
        x[n], y[n], z[n] = row(vertices, chosen[n], 0)
        i[n], j[n], k[n] = row(normals, chosen[n], 0)
    zero, one = np.float32(0), np.float32(1)
    for c in range(len(capsules)):
        ax, ay, az, radius = capsules[c, 0], capsules[c, 1], capsules[c, 2], capsules[c, 6]
        ux, uy, uz = capsules[c, 3] - ax, capsules[c, 4] - ay, capsules[c, 5] - az
        squared = ux * ux + uy * uy + uz * uz + one
        inverse, area = one / squared, radius * (radius + np.float32(0.45) * np.sqrt(squared))
        for n in range(count):
            dx, dy, dz = ax - x[n], ay - y[n], az - z[n]
            along = min(max(-(dx * ux + dy * uy + dz * uz) * inverse, zero), one)
            dx, dy, dz = dx + along * ux, dy + along * uy, dz + along * uz
            far = dx * dx + dy * dy + dz * dz + one
            facing = max((dx * i[n] + dy * j[n] + dz * k[n]) / np.sqrt(far), zero)
            seen[n] *= one - facing * area / (
                far + np.float32(0.75) * area + radius * radius / np.float32(4)
            )
    for n in range(count):
        openness[chosen[n]] *= seen[n]


@kernel
def sunlit(light: Light, point: Vec, spread: float) -> float:
    """The share of the first lamp that reaches a point, with a penumbra `spread` times as wide."""
    matrices, shadows = light.to_shadows, light.shadows
    radius, size, lit = light.softness * spread, shadows.shape[1], 1.0
    for index in range(len(shadows)):
        x = dot(row(matrices, 3 * index, 0), point) + matrices[3 * index, 3] + 0.5
        y = dot(row(matrices, 3 * index + 1, 0), point) + matrices[3 * index + 1, 3] + 0.5
        if min(x, y) <= radius or max(x, y) >= size - radius:
            continue
        z = dot(row(matrices, 3 * index + 2, 0), point) + matrices[3 * index + 2, 3]
        blocked = 0.0
        for tap in range(len(_TAPS)):
            u, v = np.uint32(x + radius * _TAPS[tap, 0]), np.uint32(y + radius * _TAPS[tap, 1])
            caster = shadows[index, v, u]
            blocked += clamp((caster - z - 1.5 * radius) / 8) if caster > 0 else 0.0
        # An arm's shadow fades out where the map ends.
        edge = clamp((min(x, y, size - x, size - y) - radius) * 8 / size)
        lit *= 1 - edge * blocked / len(_TAPS)
    return lit


@kernel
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


@kernel
def _skin(material: Material, u: float, v: float) -> tuple[Vec, float]:
    skin = material.skin
    crease, palm, nail, flush = _texel(material.details, u, v)
    colour = multiply(_texel(material.texture, u, v)[:3], row(skin, TINT, 0))
    colour = mix(colour, multiply(colour, row(skin, PALM, 0)), palm * skin[PALM, 3])
    colour = mix(colour, multiply(colour, row(skin, FLUSH, 0)), flush * skin[FLUSH, 3])
    colour = mix(colour, multiply(colour, row(skin, CREASE, 0)), crease * skin[CREASE, 3])
    colour = mix(colour, row(skin, NAIL, 0), nail * skin[NAIL, 3])
    return colour, skin[TINT, 3] * (1 - crease) + 0.15 * nail


@kernel
def _cloth(material: Material, zone: int, u: float, v: float) -> tuple[Vec, float]:
    cloths = material.cloths
    tile, repeats = material.patterns[int(cloths[zone, PATTERN])], cloths[zone, REPEATS]
    second, third, shade, _ = _texel(tile, u * repeats, v * repeats)
    colour = mix(row(cloths, zone, 0), row(cloths, zone, 3), second)
    return scale(mix(colour, row(cloths, zone, 6), third), shade), cloths[zone, GLOSS]


@kernel
def _reflect(
    light: Light, point: Vec, normal: Vec, albedo: Vec, gloss: float, openness: float, flesh: float
) -> Vec:
    """The light towards the camera. Red travels furthest in `flesh`, so it fills the shadows."""
    lamps = light.lamps
    view = unit(scale(point, -1.0))
    grazing = (1 - clamp(dot(normal, view))) ** 4
    diffuse, specular = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for lamp in range(len(lamps)):
        towards, colour = row(lamps, lamp, 0), row(lamps, lamp, 3)
        facing = dot(normal, towards)
        if lamp == 0:
            if facing < -0.3:
                continue
            lit = sunlit(light, add(point, normal, 1.5 + light.softness), 1.0)
            lit *= 0.6 + 0.4 * openness
            direct = max(facing + 0.08, 0.0) / 1.08
            wrapped = flesh * 0.6 * ((facing + 0.3) / 1.3 - direct) * lit
            direct *= lit
            reached = direct + 0.2 * wrapped, direct + 0.35 * wrapped, direct + wrapped
        else:
            # The other lamps are broad, and together stand for the whole room.
            direct = ((facing + 1) / 2) ** 2 * openness
            bounced = flesh * (1 - openness) * (facing + 1) / 2
            reached = direct + 0.03 * bounced, direct + 0.06 * bounced, direct + 0.2 * bounced
        diffuse = add(diffuse, multiply(colour, reached), 1.0)
        if lamp < 2:
            peak = max(dot(normal, unit(add(towards, view, 1.0))), 0.0) ** 16
            specular = add(specular, colour, direct * (peak * (0.5 + peak) + 2 * grazing))
    reflected = multiply(diffuse, multiply(albedo, albedo))
    return add(add(reflected, specular, gloss), diffuse, gloss * grazing * 0.8)


@kernel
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
    owners, nearness = samples.faces, samples.nearness
    for y in range(box[1] // 2, (box[3] + 1) // 2):
        for x in range(box[0] // 2, (box[2] + 1) // 2):
            left = 0
            for sample in range(4):
                mine = owners[2 * y + sample // 2, 2 * x + sample % 2] >> FACE_BITS == number
                left |= mine << sample
            for sample in range(4):
                if not left >> sample & 1:
                    continue
                sy, sx = 2 * y + sample // 2, 2 * x + sample % 2
                near, face = nearness[sy, sx], owners[sy, sx] & (1 << FACE_BITS) - 1
                # Samples within 5 mm of this one's depth are the same surface.
                count, at_x, at_y = 0, 0.0, 0.0
                for other in range(sample, 4):
                    oy, ox = 2 * y + other // 2, 2 * x + other % 2
                    if left >> other & 1 and abs(nearness[oy, ox] - near) < 5 * near * near:
                        left ^= 1 << other
                        count, at_x, at_y = count + 1, at_x + ox, at_y + oy
                i, j, k = mesh.faces[face, 0], mesh.faces[face, 1], mesh.faces[face, 2]
                at = at_x / count, at_y / count, 0.0
                p, q, r = (
                    sub(row(screen, i, 0), at),
                    sub(row(screen, j, 0), at),
                    sub(row(screen, k, 0), at),
                )
                a = max(q[1] * r[0] - q[0] * r[1], 1e-9) * p[2]
                b = max(r[1] * p[0] - r[0] * p[1], 0.0) * q[2]
                c = max(p[1] * q[0] - p[0] * q[1], 0.0) * r[2]
                total = 1 / (a + b + c)
                a, b, c = a * total, b * total, c * total
                u = a * mesh.uv[face, 0, 0] + b * mesh.uv[face, 1, 0] + c * mesh.uv[face, 2, 0]
                v = a * mesh.uv[face, 0, 1] + b * mesh.uv[face, 1, 1] + c * mesh.uv[face, 2, 1]
                openness = a * mesh.openness[i] + b * mesh.openness[j] + c * mesh.openness[k]
                cover = a * mesh.cover[i] + b * mesh.cover[j] + c * mesh.cover[k]
                if cover > 0:
                    albedo, gloss = _cloth(material, mesh.face_zones[face], u, v)
                else:
                    albedo, gloss = _skin(material, u, v)
                    # A hem shades the skin beside it.
                    openness *= 0.4 + 0.6 * clamp(-cover / 12)
                point = _blend(mesh.vertices, i, j, k, (a, b, c))
                normal = unit(_blend(mesh.normals, i, j, k, (a, b, c)))
                colour = _reflect(light, point, normal, albedo, gloss, openness, 1.0 * (cover <= 0))
                for channel in range(3):
                    value = math.sqrt(colour[channel])
                    if value > 0.8:
                        # A camera rolls highlights off instead of cutting them.
                        value = 0.8 + (value - 0.8) / (1 + 4 * (value - 0.8))
                    canvas[y, x, channel] += value * count / 4
                canvas[y, x, 3] += count / 4


@kernel
def _blend(values: np.ndarray, i: int, j: int, k: int, shares: Vec) -> Vec:
    total = add(scale(row(values, i, 0), shares[0]), row(values, j, 0), shares[1])
    return add(total, row(values, k, 0), shares[2])


@kernel
def wall_light(
    light: Light, to_rays: np.ndarray, depth_mm: float, width: int, height: int
) -> np.ndarray:
    """How much of the first lamp reaches each pixel of a wall that faces the camera."""
    lit = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            pixel = float(x), float(y), 1.0
            ray = dot(row(to_rays, 0, 0), pixel), dot(row(to_rays, 1, 0), pixel), 1.0
            lit[y, x] = sunlit(light, scale(ray, depth_mm), 2.0)
    return lit


@kernel
def composite(canvas: np.ndarray, image: np.ndarray) -> None:
    """Lay a canvas over an image of bytes, in place."""
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if canvas[y, x, 3] > 0:
                for channel in range(3):
                    behind = image[y, x, channel] * (1 - canvas[y, x, 3])
                    image[y, x, channel] = min(behind + 255 * canvas[y, x, channel] + 0.5, 255)


@kernel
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
    for y in range(box[1] // 2, (box[3] + 1) // 2):
        for x in range(box[0] // 2, (box[2] + 1) // 2):
            count = 0
            for sample in range(4):
                owner = samples.faces[2 * y + sample // 2, 2 * x + sample % 2]
                if owner >> FACE_BITS == number:
                    value = hand_values[face_hand[owner & (1 << FACE_BITS) - 1]]
                    shown[value] += 1
                    count += value > 0
                    if count == 2 and value:
                        mask[y, x] = value
