"""Hands as one glTF binary, in metres, with a skinned mesh for each."""

from collections.abc import Mapping

import numpy as np
import pygltflib as gltf

from mmhandlift.kinematics import armature
from mmhandlift.kinematics.forward import MIRROR, REST, SUM_BONES, mirrored
from mmhandlift.kinematics.mesh import load_mesh
from mmhandlift.kinematics.rotations import matrix_to_quaternion
from mmhandlift.kinematics.take import Take

_METRES_A_MM = 0.001
_COLOUR = [0.62, 0.64, 0.68, 1.0]
_KINDS = {1: gltf.SCALAR, 3: gltf.VEC3, 4: gltf.VEC4, 16: gltf.MAT4}
_NUM_NODES = len(armature.NODES)


def glb_bytes(takes: Mapping[str, Take], frames_s: np.ndarray) -> bytes:
    """A scene of named takes, which is animated if there are several times in `frames_s`."""
    scene = _Scene(frames_s)
    for name, take in takes.items():
        scene.add(name, take)
    return scene.to_bytes()


class _Scene:
    def __init__(self, frames_s: np.ndarray) -> None:
        self._frames_s = frames_s
        self._file = gltf.GLTF2(asset=gltf.Asset(generator='mmhandlift'), scene=0)
        self._file.scenes.append(gltf.Scene())
        self._animation = gltf.Animation(name='hands')
        self._blob = bytearray()

    def to_bytes(self) -> bytes:
        if self._animation.channels:
            self._file.animations.append(self._animation)
        if not self._blob:  # the library always writes a buffer, and glTF allows no empty one
            self._store(np.zeros(1))
        self._file.set_binary_blob(self._blob)
        return b''.join(self._file.save_to_bytes())

    def add(self, name: str, take: Take) -> None:
        nodes, wrist = self._file.nodes, len(self._file.nodes)
        joints = list(range(wrist, wrist + _NUM_NODES))
        frames = armature.FRAMES if take.last.is_right else mirrored(armature.FRAMES)
        heads = take.heads_mm(REST) * _METRES_A_MM
        offsets = ((heads - heads[armature.PARENTS])[:, None] @ frames[armature.PARENTS])[:, 0]
        path = take.wrist_mm() * _METRES_A_MM
        batches = map(matrix_to_quaternion, take.local_rotations(armature.FRAMES))
        rotations = np.concatenate([batch.astype(np.float32) for batch in batches])
        for index, node in enumerate(armature.NODES):
            nodes.append(
                gltf.Node(
                    name=f'{take.side}_{node.name}',
                    translation=(offsets[index] if index else path[0]).tolist(),
                    rotation=rotations[0, index].tolist(),
                    children=(wrist + np.flatnonzero(index == armature.PARENTS)).tolist(),
                )
            )
        unbind = np.tile(np.eye(4), (_NUM_NODES, 1, 1))  # stored column by column
        unbind[:, :3, :3], unbind[:, 3:, :3] = frames, -heads[:, None] @ frames
        matrices = self._store(unbind.reshape(-1, 16))
        self._file.skins.append(gltf.Skin(name=name, joints=joints, inverseBindMatrices=matrices))
        self._file.meshes.append(gltf.Mesh(name=name, primitives=[self._skin(take)]))
        hand = len(self._file.meshes) - 1
        nodes += [
            gltf.Node(name=name, children=[wrist]),
            gltf.Node(name=f'{name}_mesh', mesh=hand, skin=hand),
        ]
        self._file.scenes[0].nodes += [len(nodes) - 2, len(nodes) - 1]
        if len(self._frames_s) > 1:
            self._animate(wrist, take.times_s, path, rotations)

    def _skin(self, take: Take) -> gltf.Primitive:
        mesh = load_mesh()
        if not self._file.materials:
            surface = gltf.PbrMetallicRoughness(
                baseColorFactor=_COLOUR, metallicFactor=0.0, roughnessFactor=0.6
            )
            self._file.materials.append(gltf.Material(name='skin', pbrMetallicRoughness=surface))
        joints = SUM_BONES @ take.last.bones_mm * _METRES_A_MM
        vertices = mesh.skin(joints, np.broadcast_to(np.eye(3), (_NUM_NODES, 3, 3)))
        normals, triangles = mesh.normals(vertices.astype(float)), mesh.triangles
        if not take.last.is_right:
            vertices, normals, triangles = vertices * MIRROR, normals * MIRROR, triangles[:, ::-1]
        nodes = np.argsort(-mesh.weights)[:, :4]
        weights = np.take_along_axis(mesh.weights, nodes, axis=1)
        columns = {
            'POSITION': vertices,
            'NORMAL': normals,
            'JOINTS_0': nodes * (weights > 0),
            'WEIGHTS_0': weights,
        }
        attributes = {key: self._store(value, gltf.ARRAY_BUFFER) for key, value in columns.items()}
        indices = self._store(triangles.ravel(), gltf.ELEMENT_ARRAY_BUFFER)
        return gltf.Primitive(attributes=gltf.Attributes(**attributes), indices=indices, material=0)

    def _animate(
        self, wrist: int, times_s: np.ndarray, path: np.ndarray, rotations: np.ndarray
    ) -> None:
        # A quaternion and its negative are one rotation, but some players blend them naively.
        agree = (rotations[1:] * rotations[:-1]).sum(axis=-1, keepdims=True)
        rotations[1:] *= np.cumprod(np.copysign(1, agree), axis=0)
        keys_s, kept = np.unique(times_s.astype(np.float32), return_index=True)
        keys = self._store(keys_s)
        self._channel(wrist, 'translation', keys, path[kept])
        for node in np.unique(armature.PARENTS[1:]).tolist():
            self._channel(wrist + node, 'rotation', keys, rotations[kept, node])
        # Before a hand comes and after it goes, it has no size. It changes between two frames, so
        # that a player's rounding cannot hide it in its first or last.
        frames_s = self._frames_s
        shown = (times_s[0] <= frames_s) & (frames_s <= times_s[-1])
        changes_s = ((frames_s[1:] + frames_s[:-1]) / 2)[shown[1:] != shown[:-1]]
        keys_s = np.unique(np.array([frames_s[0], *changes_s, frames_s[-1]], np.float32))
        sizes = shown[0] ^ (np.searchsorted(changes_s.astype(np.float32), keys_s, 'right') % 2)
        self._channel(wrist, 'scale', self._store(keys_s), np.outer(sizes, [1.0] * 3), 'STEP')

    def _channel(
        self, node: int, path: str, keys: int, values: np.ndarray, blend: str = 'LINEAR'
    ) -> None:
        animation, target = self._animation, gltf.AnimationChannelTarget(node=node, path=path)
        animation.channels.append(
            gltf.AnimationChannel(sampler=len(animation.samplers), target=target)
        )
        animation.samplers.append(
            gltf.AnimationSampler(input=keys, interpolation=blend, output=self._store(values))
        )

    def _store(self, values: np.ndarray, target: int | None = None) -> int:
        """Add an array of one row for each item, and return its accessor."""
        whole = values.dtype.kind == 'i'
        values = values.astype('<u2' if whole else '<f4').reshape(len(values), -1)
        file = self._file
        file.buffers = [gltf.Buffer()]
        file.bufferViews.append(
            gltf.BufferView(
                buffer=0, byteOffset=len(self._blob), byteLength=values.nbytes, target=target
            )
        )
        self._blob += values.tobytes()
        file.accessors.append(
            gltf.Accessor(
                bufferView=len(file.bufferViews) - 1,
                componentType=gltf.UNSIGNED_SHORT if whole else gltf.FLOAT,
                count=len(values),
                type=_KINDS[values.shape[1]],
                min=values.min(axis=0).tolist(),
                max=values.max(axis=0).tolist(),
            )
        )
        return len(file.accessors) - 1
