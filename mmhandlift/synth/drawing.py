"""Turns a stage into a picture with its labels."""

import math
from dataclasses import replace

import cv2
import numpy as np

from mmhandlift.geometry import invert
from mmhandlift.skeleton import MIDDLE_MCP
from mmhandlift.synth import shading
from mmhandlift.synth.backdrop import sample_backdrop
from mmhandlift.synth.library import Library
from mmhandlift.synth.lighting import sample_lamps
from mmhandlift.synth.looks import Outfit, object_material, sample_outfit
from mmhandlift.synth.raster import Samples, rasterise, to_screen
from mmhandlift.synth.scene import Hand, Scene
from mmhandlift.synth.shading import Material, Mesh
from mmhandlift.synth.shadows import Light, light_wall
from mmhandlift.synth.staging import Stage
from mmhandlift.synth.vectors import frame_along

#: The silhouettes have a bit for each.
MAX_HANDS = 16
# From pixels to the two by two samples in each.
_TO_SAMPLES = np.array([(2, 0, 0.5), (0, 2, 0.5), (0, 0, 1)])
_SHADOW_PX, _SHADOW_MM = 144, 320.0
# Anything further than this behind a hand, from the lamp, is not in its shadow map.
_SHADOW_DEPTH_MM = 250.0
_MIDDLE_SKIN = 0.62
_NO_HANDS = np.zeros(3, np.uint16)


def draw(rng: np.random.Generator, library: Library, stage: Stage) -> Scene:
    """Light and colour a stage. Its looks depend on the generator, and not on any pose."""
    lamps = sample_lamps(rng, library.light_probes, stage.room_to_camera)
    softness, wall, wall_gap_mm, wall_shade = rng.uniform((0.8, 0, 70, 0.15), (3.2, 1, 300, 0.5))
    down = stage.room_to_camera[:, 1]
    image = sample_backdrop(rng, library.backgrounds, stage.size, math.atan2(down[0], down[1]))

    # Two arms of one build are one person's.
    builds = {id(figure.shape): None for figure in stage.figures}
    people = {build: sample_outfit(rng, library.skins) for build in builds}
    outfits = [people[id(figure.shape)] for figure in stage.figures]
    if outfits:
        # A camera exposes in part for the person before it.
        lamps[:, 3:] *= (_MIDDLE_SKIN / outfits[0].lightness) ** 0.6
    meshes, mask_values, hands = _meshes(rng, stage, outfits)
    light = _cast_shadows(lamps, softness, [mesh for mesh, _ in meshes], hands)
    if hands and wall < 0.25:
        depth_mm = max(hand.joints_cam_mm[:, 2].max() for hand in hands) + wall_gap_mm
        image = _shade_wall(image, light, stage, depth_mm, wall_shade)

    width, height = stage.size
    samples = Samples.empty(2 * width, 2 * height)
    camera = np.column_stack([_TO_SAMPLES @ stage.intrinsics, np.zeros(3)])
    drawn = []
    for number, ((mesh, _), values) in enumerate(zip(meshes, mask_values, strict=True)):
        screen = to_screen(mesh.vertices, camera, True)
        bits = (1 << values >> 1).astype(np.uint16)
        drawn.append((screen, rasterise(screen, mesh.faces, mesh.face_hand, bits, number, samples)))
    canvas = np.zeros((height, width, 4), np.float32)
    mask, shown = np.zeros((height, width), np.uint8), np.zeros(len(hands) + 1, np.int64)
    for number, ((mesh, material), (screen, box)) in enumerate(zip(meshes, drawn, strict=True)):
        shading.shade(mesh, material, light, screen, number, box, samples, canvas)
        if (values := mask_values[number]).any():
            shading.label_pixels(samples, number, mesh.face_hand, values, box, mask, shown)
    shading.composite(canvas, image)
    for index, hand in enumerate(hands):
        whole = cv2.countNonZero(samples.silhouettes & np.uint16(1 << index))
        hand.hidden = float(1 - shown[index + 1] / max(whole, 1))
    return without_unseen(Scene(image, mask, stage.intrinsics, hands))


def without_unseen(scene: Scene) -> Scene:
    """Drop the hands that have no pixel in the mask or no joint in the picture."""
    seen = [
        index + 1
        for index, hand in enumerate(scene.hands)
        if hand.visible.any() and (scene.mask == index + 1).any()
    ]
    if len(seen) == len(scene.hands):
        return scene
    values = np.zeros(len(scene.hands) + 1, np.uint8)
    values[seen] = range(1, len(seen) + 1)
    return replace(scene, mask=values[scene.mask], hands=[scene.hands[i - 1] for i in seen])


def _meshes(
    rng: np.random.Generator, stage: Stage, outfits: list[Outfit]
) -> tuple[list[tuple[Mesh, Material]], list[np.ndarray], list[Hand]]:
    """Meshes with materials, the mask's values by each one's `face_hand`, and the hands."""
    meshes, mask_values, hands = [], [], []
    occluders = np.array([thing.capsule() for thing in stage.things]).reshape(-1, 7)
    for figure, outfit in zip(stage.figures, outfits, strict=True):
        values = np.zeros(3, np.int64)
        for limb in stage.in_view(figure):
            hands.append(stage.label(figure, limb))
            values[limb.side + 1] = len(hands)
        meshes.append((figure.mesh(outfit, occluders), outfit.material))
        mask_values.append(values)
    for thing in stage.things:
        meshes.append((thing.mesh(), object_material(rng)))
        mask_values.append(np.zeros(3, np.int64))
    return meshes, mask_values, hands


def _cast_shadows(
    lamps: np.ndarray, softness: float, meshes: list[Mesh], hands: list[Hand]
) -> Light:
    """Draw a shadow map round each hand that is not already in one."""
    centres: list[np.ndarray] = []
    for hand in hands:
        centre = hand.joints_cam_mm[MIDDLE_MCP]
        if all(np.linalg.norm(centre - other) > _SHADOW_MM / 3 for other in centres):
            centres.append(centre)
    texels = _SHADOW_PX / _SHADOW_MM
    # The lamp's view is a camera's, with depth reversed into nearness.
    axes = frame_along(-lamps[0, :3], np.array([0.3, 0.9, 0.1])).T * [[texels], [texels], [-1]]
    matrices = np.empty((len(centres), 3, 4))
    shadows = np.empty((len(centres), _SHADOW_PX, _SHADOW_PX), np.float32)
    for index, centre in enumerate(centres):
        origin = (_SHADOW_PX / 2, _SHADOW_PX / 2, _SHADOW_DEPTH_MM) - axes @ centre
        matrices[index] = np.column_stack([axes, origin])
        samples = Samples.empty(_SHADOW_PX, _SHADOW_PX)
        for mesh in meshes:
            screen = to_screen(mesh.vertices, matrices[index], False)
            rasterise(screen, mesh.faces, mesh.face_hand, _NO_HANDS, 0, samples)
        shadows[index] = samples.nearness
    return Light(lamps, matrices.reshape(-1, 4), shadows, float(softness))


def _shade_wall(
    image: np.ndarray, light: Light, stage: Stage, depth_mm: float, strength: float
) -> np.ndarray:
    """Let the hands' shadows fall on the backdrop. They are soft, so a coarse grid will do."""
    coarse = [math.ceil(side / 3) for side in stage.size]
    x, y = np.divide(stage.size, coarse)
    to_pixels = np.array([(x, 0, (x - 1) / 2), (0, y, (y - 1) / 2), (0, 0, 1)])
    lit = np.empty(coarse[::-1], np.float32)
    light_wall(light, invert(stage.intrinsics) @ to_pixels, depth_mm, lit)
    shade = cv2.convertScaleAbs(cv2.blur(lit, (3, 3)), None, 255 * strength, 255 * (1 - strength))
    shade = cv2.cvtColor(cv2.resize(shade, stage.size), cv2.COLOR_GRAY2BGR)
    return cv2.multiply(image, shade, scale=1 / 255)
