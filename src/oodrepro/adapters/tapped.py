"""A user's classifier as a `Model`: its stages and its head are found by watching it run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.compiler import is_exporting
from torch.nn.functional import linear, pad

from oodrepro.adapters.logits import are_normalised, are_probabilities
from oodrepro.adapters.own import OwnFunction
from oodrepro.adapters.reading import ModelReading, declared_stages
from oodrepro.adapters.tap import Affine, Tap, watched
from oodrepro.core.errors import UserError
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import Shape
from oodrepro.methods.method import Need
from oodrepro.networks.backbone import pool
from oodrepro.networks.model import Model


def _agree(ours: Tensor, theirs: Tensor, tolerance: float) -> bool:
    if ours.shape != theirs.shape or not theirs.isfinite().all():
        return False
    return bool((ours - theirs).abs().max() <= tolerance * (0.1 + theirs.abs().max()))


def _tolerance(tensor: Tensor) -> float:
    return max(1e-3, 4 * torch.finfo(tensor.dtype).eps)


def _beside_zero(logits: Tensor) -> Tensor:
    """A binary classifier's one logit is that of its second class."""
    return pad(logits, (1, 0)) if logits.shape[1] == 1 else logits


class TappedModel(Model):
    """Its stages are the stem, the last map of each size, and the last hidden layer.

    A model that does not end in a linear layer has its logits stand for that layer.
    """

    reading = ModelReading()
    # Where a user has chosen among the stages.
    kept_stages: Sequence[int] | None = None

    def __init__(self, function: OwnFunction, shape: Shape, classes: Classes) -> None:
        super().__init__()
        self.function, self.shape, self.classes = function, shape, len(classes)
        function.classes = len(classes)
        self._outputs = function.outputs(shape)
        self.columns = classes.columns(
            2 if (self._outputs, self.classes) == (1, 2) else self._outputs
        )
        self._sample = torch.rand(2, 3, *shape, generator=torch.Generator().manual_seed(0))
        # What the first passes find out: where to look, and what the outputs are.
        self._deeply = self._ends_in_pooling = False
        self._squashes = self._gives_probabilities = self._lost_offset = self._has_sigmoids = False
        self._affine: int | None = None
        self._tokens: set[int] = set()
        self._channels: list[int] = []
        self._head = nn.Linear(self.classes, self.classes)
        self._head.load_state_dict(
            {"weight": torch.eye(self.classes), "bias": torch.zeros(self.classes)}
        )
        with torch.no_grad():
            self._require_steadiness()
            function.try_shortcuts(self._sample)
            function.in_batches(self._study, self._sample)
        self.eval().requires_grad_(False)

    def _require_steadiness(self) -> None:
        outputs = self.function(self._sample)
        beside_another = self.function(torch.stack([self._sample[0], self._sample[1] / 4]))
        if not torch.allclose(outputs[0], beside_another[0], rtol=1e-3, atol=1e-3):
            raise UserError(
                f"{self.function.name} answers differently for the same image. Call eval() on the "
                "model before you export it, and let it draw no random numbers and take no "
                "statistics of its batch, as dynamic quantisation does."
            )

    def _set_head(self, weight: Tensor, bias: Tensor | float) -> None:
        whole = torch.cat([weight.float(), (torch.zeros(len(weight)) + bias).view(-1, 1)], dim=1)
        rows = _beside_zero(whole.T).T[self.columns].float()
        self._head = nn.Linear(weight.shape[1], self.classes)
        self._head.load_state_dict({"weight": rows[:, :-1], "bias": rows[:, -1]})

    def _watch(self, batch: Tensor) -> tuple[Tensor, Tap, list[Tensor]]:
        """The outputs, what the pass showed, and the maps that the model declares, if any."""
        tap = Tap(len(batch), self._outputs, self._affine, self._tokens)
        with watched(tap, deeply=self._deeply), declared_stages() as declared:
            return self.function.run(batch), tap, declared

    def _logits(self, outputs: Tensor, tap: Tap) -> Tensor:
        """Of all outputs, from before any last softmax or sigmoid."""
        if self._squashes and tap.squashed is not None:
            outputs = tap.squashed.float().reshape(outputs.shape)
        elif self._lost_offset and self._gives_probabilities:
            if not is_exporting() and not are_probabilities(outputs):
                raise UserError(
                    f"{self.function.name} returns probabilities only for some images. "
                    "Have it return a logit for each class."
                )
            one = self._outputs == 1
            outputs = outputs.logit(1e-7) if one else outputs.clamp(min=torch.finfo().tiny).log()
        return _beside_zero(outputs)

    def _makes(self, affine: Affine, logits: Tensor) -> bool:
        """Up to an offset, which changes no probability."""
        with suppress(RuntimeError):
            direct = linear(affine.hidden.flatten(1).float(), affine.weight.float()) + affine.bias
            pair = [each.log_softmax(1) for each in (_beside_zero(direct).float(), logits)]
            # Small probabilities have been rounded.
            ours, theirs = (each.clamp(min=-10) if self._lost_offset else each for each in pair)
            return _agree(ours, theirs, _tolerance(affine.result))
        return False

    def _look(self, batch: Tensor, *, deeply: bool) -> list[Tensor]:
        """Settle on one way of watching. Returns the maps that it shows."""
        self._deeply, self._affine, self._tokens = deeply, None, set()
        outputs, tap, declared = self._watch(batch)
        self._squashes = False
        if tap.squashed is not None and tap.squashed.numel() == outputs.numel():
            given = tap.squashed.float().reshape(outputs.shape)
            forms = (given.softmax(1), given.log_softmax(1), given.sigmoid())
            self._squashes = any(_agree(f, outputs, _tolerance(tap.squashed)) for f in forms)
        self._gives_probabilities = are_probabilities(outputs)
        # One logit may happen to look like a probability, so outputs are first taken as they are.
        for lost in (False, are_normalised(outputs) and not self._squashes):
            self._lost_offset = lost
            logits = self._logits(outputs, tap)
            makers = [i for i, affine in enumerate(tap.affines) if self._makes(affine, logits)]
            if makers:
                self._affine = makers[-1]
                break
        else:
            # Where layers show, so would the sigmoid that made one output a probability.
            if self._outputs == 1 and tap.maps and tap.squashed is None:
                self._lost_offset = False
        if declared:
            return declared
        self._tokens = {tap.token_steps * quarter // 4 for quarter in (1, 2, 3)} - {0}
        return self._watch(batch)[1].maps

    def _needs_depth(self, batch: Tensor) -> bool:
        """Whether kernels show what Python's functions do not, as where TorchScript runs."""
        maps = self._look(batch, deeply=False)
        shown, has_tokens = (self._affine is not None, len(maps)), bool(self._tokens)
        try:
            deep_maps = self._look(batch, deeply=True)
        except UserError:
            return False
        if (deep := (self._affine is not None, len(deep_maps))) != shown:
            return deep > shown
        return not has_tokens and not all(map(torch.equal, maps, deep_maps))

    def _study(self, batch: Tensor) -> list[Tensor]:
        declares = self.function.declares_stages
        maps = self._look(batch, deeply=not declares and self._needs_depth(batch))
        outputs, tap, _ = self._watch(batch)
        if self._affine is not None:
            self._set_head(*tap.affines[self._affine][1:3])
        hidden = self._hidden(outputs, tap)
        if maps and not declares:
            self._ends_in_pooling = _agree(pool(maps[-1].float()), hidden, _tolerance(maps[-1]))
        self._channels = [stage.shape[1] for stage in self._stages(batch)]
        is_squashed = self._squashes or self._affine is None
        in_unit_range = bool(((outputs >= 0) & (outputs <= 1)).all())
        self._has_sigmoids = is_squashed and in_unit_range and not self._gives_probabilities
        return []

    def _hidden(self, outputs: Tensor, tap: Tap) -> Tensor:
        logits = self._logits(outputs, tap)[:, self.columns]
        if self._affine is None:
            return logits
        if len(tap.affines) <= self._affine:
            raise self._fickle()
        affine = tap.affines[self._affine]
        hidden = affine.hidden.flatten(1).float()
        # A bound on the logits, say, that the first passes never reached.
        if hidden.shape[1] != self._head.in_features or not (
            self._lost_offset or is_exporting() or self._head_gives(hidden, logits, affine)
        ):
            raise self._fickle()
        return hidden

    @torch.no_grad()
    def _head_gives(self, hidden: Tensor, logits: Tensor, affine: Affine) -> bool:
        direct = linear(hidden, self._head.weight.to(hidden), self._head.bias.to(hidden))
        tolerance = max(0.02, 2 * _tolerance(affine.result))
        slack = tolerance * (1 + affine.result.abs().max())
        return bool((direct.log_softmax(1) - logits.log_softmax(1)).abs().max() <= slack)

    def _fickle(self) -> UserError:
        return UserError(
            f"{self.function.name} uses other layers for some images than for others, splits its "
            "batch, or bounds its logits. Take that branch, loop or bound out of it."
        )

    def _stages(self, batch: Tensor) -> list[Tensor]:
        outputs, tap, declared = self._watch(batch)
        hidden = self._hidden(outputs, tap)
        stages = [stage.float() for stage in declared or tap.maps if len(stage) == len(batch)]
        if not self._ends_in_pooling:
            # A last map as wide as the hidden layer differs from it only by a norm or a pooling.
            if stages and stages[-1].shape[1] == hidden.shape[1] and not self._tokens:
                stages.pop()
            stages.append(hidden[:, :, None, None])
        if self._channels and [stage.shape[1] for stage in stages] != self._channels:
            raise self._fickle()
        return stages

    @property
    def head(self) -> nn.Linear:
        return self._head

    def stages(self, images: Tensor) -> Iterator[Tensor]:
        """Another's forward pass cannot be paused, so the first stage costs as much as all."""
        stages = self.function.in_batches(self._stages, images)
        yield from (stages[index] for index in self.kept_stages or range(len(stages)))

    @cached_property
    @torch.enable_grad()
    def _has_gradient(self) -> bool:
        images = self._sample.to(self.device, copy=True).requires_grad_()
        try:
            logits = self(images)
            (gradient,) = torch.autograd.grad((logits[:, 0] - logits[:, 1]).sum(), images)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, UserError):
            return False
        return bool(gradient.isfinite().all() and gradient.any())

    def lacks(self, need: Need) -> str | None:
        headless = self._affine is None
        if (
            need is Need.STAGES
            and headless
            and len(self._channels) == 1
            and not self._ends_in_pooling
        ):
            return "The model's layers cannot be read. Give a torch module or a torch.export file."
        if need is Need.HEAD and headless:
            return "The model's logits do not come straight from a linear layer."
        if need is Need.TRUE_LOGITS and self._lost_offset and headless and self._outputs > 1:
            return "The model returns probabilities, not logits. Take the softmax out of it."
        if need is Need.SOFTMAX and (self._has_sigmoids or self.function.is_multi_label):
            return (
                "The model is multi-label: it has a sigmoid for each class, and no softmax. "
                "max_logit ranks images as its largest sigmoid does."
            )
        if need is Need.GRADIENT and not self._has_gradient:
            return (
                "The model has no gradient with respect to its images. "
                "Take no_grad, detach, rounding and NumPy out of it."
            )
        return None

    def fingerprint(self) -> str:
        return self.function.fingerprint()
