"""Drawings of results, made with OpenCV alone so that they keep up with video."""

from mmhandlift.visualization.drawing import draw_hands

__all__ = ['draw_hands']
