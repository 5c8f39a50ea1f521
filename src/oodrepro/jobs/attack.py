"""Make one adversarial set."""

import logging
import time

import torch
from torch import Tensor

from oodrepro.attacks.generate import AttackedImages, run_attack
from oodrepro.config.attacks import Attacks
from oodrepro.config.specs import AttackSpec
from oodrepro.errors import UserError
from oodrepro.jobs.examples import evaluation_examples
from oodrepro.jobs.lineage import attack_origin
from oodrepro.layout import Layout
from oodrepro.provenance import AttackRecord
from oodrepro.runtime import environment
from oodrepro.storage import fingerprint, save_arrays
from oodrepro.training.networks import load_network

logger = logging.getLogger(__name__)

# Half of the validation successes fit a regression, and half choose its setting.
_FEWEST_SUCCESSES = 2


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


def run(spec: AttackSpec, layout: Layout, device: torch.device) -> None:
    started = time.perf_counter()
    settings = getattr(Attacks.model_validate({spec.name: spec.settings}), spec.name)
    classifier = load_network(layout.weights(spec.classifier), device)
    validation, test = evaluation_examples(spec.classifier, spec.splits, layout)
    generator = torch.Generator().manual_seed(spec.classifier.seed)
    arrays = {}
    for part, examples, limit in (("validation", validation, None), ("test", test, spec.images)):
        attacked = run_attack(settings, classifier, *(tensor[:limit] for tensor in examples))
        if (fooled := int(attacked.fooled.sum())) < _FEWEST_SUCCESSES:
            raise TooFewSuccessesError(spec.name, f"{fooled} of {len(attacked.clean)} {part}")
        logger.info("%s fooled %d of %d %s images", spec.name, fooled, len(attacked.clean), part)
        arrays[f"{part}_negatives"] = attacked.attempts[attacked.fooled].contiguous().numpy()
        arrays[f"{part}_twins"] = noisy_twins(attacked, generator).contiguous().numpy()
    record = AttackRecord(
        name=spec.name,
        settings=spec.settings | {"images": spec.images},
        fingerprint=fingerprint(*arrays.values()),
        results=summarise(attacked),
        seconds=round(time.perf_counter() - started, 1),
        environment=environment(device),
    )
    header = record.model_dump() | {"origin": attack_origin(spec, layout)}
    save_arrays(layout.attack(spec), header, arrays)
