"""Make one adversarial set."""

import logging
import time
from typing import NamedTuple

import torch
from torch import Tensor

from oodrepro.attacks.generate import AttackedImages, run_attack
from oodrepro.attacks.lee import make_triples
from oodrepro.compute.runtime import environment
from oodrepro.config import lee
from oodrepro.config.attacks import Attacks
from oodrepro.core.errors import UserError
from oodrepro.core.provenance import AttackRecord
from oodrepro.core.storage import fingerprint
from oodrepro.methods.networks import Options
from oodrepro.networks.model import BuiltInModel, Model
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

# Half of the validation successes fit a regression, and half choose its setting.
FEWEST_SUCCESSES = 2


class Made(NamedTuple):
    attacked: AttackedImages
    # `negatives` and `twins`. Of Lee's triples also `noisy`, and the `rows` of their clean images.
    stored: dict[str, Tensor]
    results: dict[str, float]


class AttackSet(NamedTuple):
    record: AttackRecord
    # What each half has `stored`, under names such as `validation_twins` and `test_negatives`.
    images: dict[str, Tensor]


class TooFewSuccessesError(UserError):
    def __init__(self, attack: str, share: str) -> None:
        self.finding = f"{attack} fooled {share} images, too few to measure."
        super().__init__(f"{self.finding} Strengthen attacks.{attack}, or use more images.")


def _perturbations(attacked: AttackedImages) -> Tensor:
    return (attacked.attempts - attacked.clean)[attacked.fooled].flatten(1)


def noisy_twins(attacked: AttackedImages, generator: torch.Generator) -> Tensor:
    """Each clean image under Gaussian noise as strong as the attack's successes."""
    deviation = _perturbations(attacked).square().mean().sqrt()
    noise = torch.randn(attacked.clean.shape, generator=generator)
    return (attacked.clean + deviation * noise).clamp(0, 1)


def summarise(attacked: AttackedImages) -> dict[str, float]:
    perturbations = _perturbations(attacked)
    return {
        "attacked": len(attacked.clean),
        "success_rate": 100 * attacked.fooled.double().mean().item(),
        "success_rate_8bit": 100 * attacked.fooled_at_8_bits.double().mean().item(),
        "mean_l2": perturbations.norm(dim=1).mean().item(),
        "mean_linf": perturbations.abs().amax(dim=1).mean().item(),
    }


def _lee(
    name: str, settings: Options, model: Model, examples: Examples, generator: torch.Generator
) -> Made:
    assert isinstance(model, BuiltInModel)
    triples = make_triples(name, settings, model.backbone, *examples, generator)
    right, kept = triples.clean_right, triples.kept
    parts = (triples.clean, triples.attempts, ~triples.attempt_right, ~triples.rounded_right)
    changes = (triples.attempts - triples.clean) / model.backbone.normalise.deviation.cpu()
    return Made(
        AttackedImages(*(part[right] for part in parts)),
        {
            "negatives": triples.attempts[kept],
            "noisy": triples.noisy[kept],
            "rows": kept.nonzero()[:, 0],
        },
        # The last two are over every image, as in their table.
        {
            "triples": int(kept.sum()),
            "accuracy": 100 * triples.attempt_right.double().mean().item(),
            "mean_linf_normalised": changes.abs().amax((1, 2, 3)).mean().item(),
        },
    )


def attempt(
    name: str, settings: Options, model: Model, examples: Examples, generator: torch.Generator
) -> Made:
    if lee.is_followed(settings):
        return _lee(name, settings, model, examples, generator)
    attacked = run_attack(getattr(Attacks.model_validate({name: settings}), name), model, *examples)
    return Made(attacked, {"negatives": attacked.attempts[attacked.fooled]}, {})


def attack(
    name: str,
    settings: Options,
    model: Model,
    examples: Examples,
    generator: torch.Generator,
    part: str = "validation",
) -> Made:
    """With enough successes to tune or test on, and with twins."""
    made = attempt(name, settings, model, examples, generator)
    fooled, attacked = len(made.stored["negatives"]), len(made.attacked.clean)
    if fooled < FEWEST_SUCCESSES:
        raise TooFewSuccessesError(name, f"{fooled} of {attacked} {part}")
    logger.info("%s fooled %d of %d %s images", name, fooled, attacked, part)
    return made._replace(stored=made.stored | {"twins": noisy_twins(made.attacked, generator)})


def attack_set(
    name: str,
    settings: Options,
    model: Model,
    validation: Examples,
    test: Examples,
    most: int | None,
    seed: int,
) -> AttackSet:
    """Of the first `most` test images, and of the validation images."""
    started, generator = time.perf_counter(), torch.Generator().manual_seed(seed)
    images: dict[str, Tensor] = {}
    for part, examples, limit in (
        ("validation", validation, lee.validation_limit(name, settings, most)),
        ("test", test, most),
    ):
        first = Examples(*(tensor[:limit] for tensor in examples))
        made = attack(name, settings, model, first, generator, part)
        images |= {f"{part}_{kind}": each.contiguous() for kind, each in made.stored.items()}
    record = AttackRecord(
        name=name,
        settings=settings | {"images": most},
        fingerprint=fingerprint(*(each.numpy() for each in images.values())),
        results=summarise(made.attacked) | made.results,
        seconds=round(time.perf_counter() - started, 1),
        environment=environment(model.device),
    )
    return AttackSet(record, images)
