"""Codecs between labels and what the networks predict."""

from mmhandlift.codecs.viewpoint_invariant import ViewpointInvariantPose
from mmhandlift.codecs.wrist_first import WristFirst

__all__ = ['ViewpointInvariantPose', 'WristFirst']
