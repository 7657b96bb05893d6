"""A bundled network with its teacher, whose inner maps it learns to predict beside its labels.

The teacher has seen far more real hands than we have, and these hints keep what it knows of them.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import torch
from mmpose.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional


class Hint(NamedTuple):
    """One map of the student's backbone that is tied to one of the teacher's.

    Attributes:
        teacher: The name of the teacher's module.
        weight: Its weight in the loss.
        channels: The student's channels and the teacher's, for a layer that adapts the one to the
            other. Without them, the two maps must come to be the same.
    """

    teacher: str
    weight: float
    channels: tuple[int, int] | None = None


class Student(nn.Module):
    """Gives the losses of a `HandRegressor` or a `HandDetector`, and those of its hints.

    Args:
        model: Its config.
        teacher: The config of a backbone that reads the same input as the model's.
        hints: The arguments of a `Hint`, for each name of a module in the model's backbone.
        teacher_size: The teacher sees the input at this size.
        hinted: The share of each batch that the teacher sees.
    """

    def __init__(
        self,
        model: dict[str, Any],
        teacher: dict[str, Any],
        hints: Mapping[str, Mapping[str, Any]],
        teacher_size: int,
        hinted: float,
    ) -> None:
        super().__init__()
        self.model, self.teacher = MODELS.build(model), MODELS.build(teacher)
        self.model.init_weights()
        self.teacher.init_weights()
        self.hints = {name: Hint(**hint) for name, hint in hints.items()}
        self.adapters = nn.ModuleList(
            nn.Conv2d(*hint.channels, 1) if hint.channels else nn.Identity()
            for hint in self.hints.values()
        )
        self.teacher_size, self.hinted = teacher_size, hinted
        self._maps: dict[tuple[str, str], Tensor] = {}
        self.model.backbone.register_forward_pre_hook(self._ask_teacher)
        for name, hint in self.hints.items():
            for whose, network, part in (
                ('student', self.model.backbone, name),
                ('teacher', self.teacher, hint.teacher),
            ):
                network.get_submodule(part).register_forward_hook(partial(self._note, whose, name))

    def train(self, mode: bool = True) -> Student:
        super().train(mode)
        self.teacher.eval().requires_grad_(False)
        return self

    def forward(self, batch: dict[str, Tensor], copying: bool) -> dict[str, Tensor]:
        """The losses. While it is `copying`, they are only those of the maps with no adapter."""
        inputs = self.model.data_preprocessor.normalise(batch['inputs'])
        losses = self.model.losses(inputs, batch)
        if copying:
            losses = {}
        for (name, hint), adapter in zip(self.hints.items(), self.adapters, strict=True):
            wanted, own = (self._maps.pop((whose, name)) for whose in ('teacher', 'student'))
            if not (copying and hint.channels):
                own = adapter(own[: len(wanted)]).float()
                wanted = functional.interpolate(wanted.float(), own.shape[2:], mode='bilinear')
                unexplained = functional.mse_loss(own, wanted) / wanted.var(dim=(0, 2, 3)).mean()
                losses[f'hint_{name}'] = hint.weight * unexplained
        return losses

    @torch.no_grad()
    def _ask_teacher(self, backbone: nn.Module, inputs: tuple[Tensor]) -> None:
        [images] = inputs
        images = images[: max(round(self.hinted * len(images)), 1)]
        self.teacher(functional.interpolate(images, self.teacher_size, mode='bilinear'))

    def _note(self, whose: str, name: str, module: nn.Module, inputs: Any, output: Tensor) -> None:
        self._maps[whose, name] = output
