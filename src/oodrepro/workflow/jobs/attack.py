"""Make one adversarial set."""

import torch

from oodrepro.config.specs import AttackSpec
from oodrepro.core.storage import save_arrays
from oodrepro.data.images import load_images
from oodrepro.measure.attacks import attack_set
from oodrepro.measure.examples import evaluation_examples
from oodrepro.workflow.classifiers import load_model
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.work_files import attack_origin


def run(spec: AttackSpec, layout: Layout, device: torch.device) -> None:
    in_dist, seed = spec.classifier.in_dist, spec.classifier.seed
    model, images = load_model(spec.classifier, layout, device), layout.test_images(in_dist)
    halves = evaluation_examples(in_dist, load_images(images)[0], spec.splits, seed)
    made = attack_set(spec.name, spec.settings, model, *halves, spec.images, seed)
    header = made.record.model_dump() | {"origin": attack_origin(spec, layout)}
    save_arrays(
        layout.attack(spec), "attack", header, {k: v.numpy() for k, v in made.images.items()}
    )
