"""The hand's skin, cut from the renderer's body (CC0) and bound to the armature's nodes.

V counts vertices and N nodes. All is for the mean right hand, in the frame and unit of `forward`.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from mmhandlift.kinematics import armature
from mmhandlift.kinematics.anatomy import BODY_ASSET
from mmhandlift.kinematics.forward import (
    MEAN_BONES,
    MIRROR,
    NUM_HINGES,
    PALM_JOINTS,
    SUM_BONES,
    from_body,
)
from mmhandlift.kinematics.rotations import quaternion_to_matrix, unit
from mmhandlift.skeleton import INDEX_MCP, LITTLE_MCP, PALM

_RIGHT_HAND = 2
_MEAN_JOINTS = SUM_BONES @ MEAN_BONES


@dataclass(frozen=True, eq=False)
class Mesh:
    """A closed, skinned mesh.

    Attributes:
        vertices: ``(V, 3)`` at the rest angles.
        quads: Faces of four vertices, anticlockwise from outside. A triangle repeats its last.
        weights: ``(V, N)`` shares of each node in each vertex, of which at most four are not zero.
    """

    vertices: np.ndarray
    quads: np.ndarray
    weights: np.ndarray

    @cached_property
    def triangles(self) -> np.ndarray:
        """The same faces, halved."""
        halves = self.quads[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)
        return halves[halves[:, 1] != halves[:, 2]]

    def normals(self, vertices: np.ndarray) -> np.ndarray:
        """``(V, 3)`` unit normals, once the vertices have moved there."""
        a, b, c = vertices[self.triangles.T]
        normals = np.zeros_like(vertices)
        np.add.at(normals, self.triangles, np.cross(b - a, c - a)[:, None])
        return unit(normals)

    def skin(self, joints: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """The vertices round ``(21, 3)`` joints, with each node turned by its ``(N, 3, 3)`` turn.

        The skin stretches along each bone to its length, and is as thick as the palm is large.
        """
        reach = [np.linalg.norm(each[PALM_JOINTS] - each[PALM]) for each in (joints, _MEAN_JOINTS)]
        flesh = (turns * (reach[0] / reach[1])).swapaxes(1, 2).reshape(-1, 3)
        # NumPy's matrix product would wake OpenBLAS's threads, which then spin on other cores.
        factors = np.concatenate([joints, flesh], dtype=np.float32)
        return np.einsum('cf,fv->cv', factors.T, self._blend).T

    def round_result(self, joints: np.ndarray, rotations: np.ndarray) -> tuple[np.ndarray, bool]:
        """The vertices round a result's 3D joints and rotations, and whether it is a right hand.

        The side is read from the joints, since a mirrored picture's result names the other one.
        """
        frames = armature.joint_frames(quaternion_to_matrix(rotations))
        is_right = bool((joints[INDEX_MCP] - joints[LITTLE_MCP]) @ frames[PALM, :, 0] > 0)
        flip = 1 if is_right else MIRROR
        turns = np.tile(frames[PALM] * flip, (len(armature.NODES), 1, 1))
        rest = armature.FRAMES[armature.JOINT_NODES]
        turns[armature.JOINT_NODES] = frames * flip @ rest.swapaxes(1, 2)
        return self.skin(joints, turns), is_right

    @cached_property
    def _blend(self) -> np.ndarray:
        """Each vertex is a point on each of its bones, plus its offset from there, turned."""
        heads, bones = armature.HEADS, armature.TAILS - armature.HEADS
        offsets, along = self.vertices[:, None] - heads @ _MEAN_JOINTS, bones @ _MEAN_JOINTS
        shares = ((offsets * along).sum(axis=-1) / (along**2).sum(axis=-1)).clip(0, 1)
        on_bones = np.einsum('vn,nj->vj', self.weights, heads)
        on_bones += np.einsum('vn,nj->vj', self.weights * shares, bones)
        flesh = self.weights[..., None] * (offsets - shares[..., None] * along)
        return np.hstack([on_bones, flesh.reshape(len(flesh), -1)]).T.astype(np.float32, order='C')


@cache
def load_mesh() -> Mesh:
    """Cut the mesh out, once a process."""
    with np.load(BODY_ASSET) as body:
        faces, bones, shares = body['faces'], body['bones'], body['weights']
        on_hand, vertices = body['hand'] == _RIGHT_HAND, from_body(body['vertices'])
        # The body lists the left side's bones, then the right's, which end with the hand's hinges.
        first_hinge = 2 * len(body['axes']) + 1 - NUM_HINGES
    used, quads = np.unique(_quads(faces[on_hand[faces].all(axis=1)]), return_inverse=True)
    node_of_turn = {node.turn: index for index, node in reversed([*enumerate(armature.NODES)])}
    nodes = np.array([node_of_turn.get(bone - first_hinge, 0) for bone in range(bones.max() + 1)])
    weights = np.zeros((len(used) + 1, len(armature.NODES)))
    np.add.at(weights, (np.arange(len(used))[:, None], nodes[bones[used]]), shares[used])

    # A flat cap round one more vertex closes the wrist.
    edges = {(a, b) for q in quads.tolist() for a, b in zip(q, q[1:] + q[:1], strict=True)}
    rim = np.array(sorted((b, a) for a, b in edges if (b, a) not in edges))
    vertices = vertices[used]
    vertices[rim, 1] = vertices[rim, 1].min()
    vertices = np.vstack([vertices, vertices[rim[:, 0]].mean(axis=0)])
    weights[-1, 0] = 1
    cap = np.column_stack([rim, np.full((len(rim), 2), len(used))])
    return Mesh(vertices, np.vstack([quads, cap]), weights)


def _quads(triangles: np.ndarray) -> list[list[int]]:
    """MakeHuman's quads, which were stored as pairs of triangles. A lone triangle is left out."""
    quads, first = [], None
    for a, c, d in triangles.tolist():
        if first and first[::2] == [a, c]:
            quads.append([*first, d])
            first = None
        else:
            first = [a, c, d]
    return quads
