"""Codecs between labels and what the networks predict."""

from mmhandlift.codecs.viewpoint_invariant import ViewpointInvariantPose

__all__ = ['ViewpointInvariantPose']
