"""Every network that the benchmark can train, by name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from oodrepro.config.base import Recipe, Section
from oodrepro.config.dvn import DvnReadingNetwork
from oodrepro.config.own import OwnLoss
from oodrepro.config.settings import Settings
from oodrepro.config.specs import (
    TrainingSpec,
)
from oodrepro.core.code_keys import code_key
from oodrepro.methods.library import PACKAGE
from oodrepro.methods.revisions import REVISIONS

PLAIN = "cross_entropy"
OWN_LOSS = "own_loss"
ETAS = (0, 0.1, 1, 10)
# Multiples of the epochs of `dvn.lengths`.
LENGTHS = (1, 2, 4, 8)
OTHER_PRIORS = ("uniform", "prediction", "none")

Options = dict[str, Any]


def options(section: Section, **changes: Any) -> Options:
    return type(section).model_validate(section.model_dump() | changes).model_dump(mode="json")


@dataclass(frozen=True)
class Network:
    # `module:Class` under `oodrepro.training`.
    objective: str
    options: Callable[[Settings], Options] = lambda settings: {}
    # The setting that holds a verifier's recipe. A classifier follows its backbone's.
    recipe: str = ""
    # What it changes in that recipe, given the data set and the backbone.
    recipe_changes: Callable[[Settings, str, str], Options] = lambda settings, *subject: {}
    # Its paper gives no size or length of training, so any recipe is a reading of it.
    open_recipe: bool = False
    # Where several networks follow one recipe, what to call it.
    recipe_title: str = ""
    reads_captions: bool = False
    # Whether a verifier can read images of another size than the benchmark's.
    takes_any_size: bool = False

    def recipe_setting(self, backbone: str) -> str:
        return self.recipe or f"classifiers.{backbone}"


def _dvn(**changes: Any) -> Network:
    return Network(
        "dvn:DeepVerifier",
        lambda s: options(s.dvn.network, **changes),
        "dvn.recipe",
        open_recipe=True,
        recipe_title="DVN",
    )


def _reading(**changes: Any) -> Network:
    return Network(
        "dvn_reading:DvnReading",
        lambda s: options(DvnReadingNetwork(**s.dvn.network.model_dump()), **changes),
        "dvn.readings",
        open_recipe=True,
    )


def _length(times: int) -> Network:
    return replace(
        _dvn(),
        recipe="dvn.lengths",
        recipe_changes=lambda s, *subject: {"epochs": times * s.dvn.lengths.epochs},
        recipe_title="",
    )


def _dirichlet(**changes: Any) -> Network:
    return Network("dirichlet:DirichletClassifier", lambda s: options(s.dirichlet.loss, **changes))


def _confidence_options(settings: Settings) -> Options:
    return settings.learned_confidence.model_dump(include={"budget", "initial_weight"})


def _confidence_recipe(settings: Settings, in_dist: str, backbone: str) -> Options:
    section = settings.learned_confidence
    side = section.cutout_svhn if in_dist == "svhn" else section.cutout
    return {"cutout": side, "cutout_share": section.cutout_share}


def _released_recipe(settings: Settings, in_dist: str, backbone: str) -> Options:
    clipping = {"clip_norm"} if backbone == "vgg13" else set()
    return settings.dirichlet.released.model_dump(include={"cutout", "cutout_share", *clipping})


NETWORKS = {
    PLAIN: Network("classification:Classifier"),
    "dvn": _dvn(),
    "dvn_no_disentanglement": _dvn(information_weight=0),
    "dvn_label_encoder": _dvn(encoder_sees_label=True),
    "dvn_learned_variance": _dvn(likelihood="learned_variance"),
    "dvn_bernoulli": _dvn(likelihood="bernoulli"),
    "dvn_reading_plain": _reading(),
    "dvn_reading_lambda_100": _reading(information_weight=100, critic_steps=5),
    "dvn_reading_lambda_1000": _reading(information_weight=1000, critic_steps=5),
    "dvn_reading_label_everywhere": _reading(label_at_every_layer=True),
    "dvn_reading_batch_statistics": _reading(batch_statistics=True),
    **{f"dvn_length_{times}": _length(times) for times in LENGTHS},
    "dvn_glow": Network(
        "glow:GlowVerifier", lambda s: options(s.glow.network), "glow.recipe", open_recipe=True
    ),
    "dvn_pixelcnn": Network(
        "pixelcnn:PixelCnnVerifier",
        lambda s: options(s.pixelcnn.network),
        "pixelcnn.recipe",
        open_recipe=True,
    ),
    "encoders": Network(
        "encoders:Encoders",
        lambda s: options(s.feature_verifier.network),
        "feature_verifier.recipe",
        takes_any_size=True,
    ),
    "captioner": Network(
        "captioner:Captioner", lambda s: options(s.captions.captioner), reads_captions=True
    ),
    "dvn_captions": Network(
        "caption_verifier:CaptionVerifier",
        lambda s: options(s.captions.network),
        "captions.recipe",
        open_recipe=True,
        reads_captions=True,
    ),
    "dirichlet": _dirichlet(),
    **{f"dirichlet_prior_{prior}": _dirichlet(prior=prior) for prior in OTHER_PRIORS},
    **{f"dirichlet_eta_{eta}": _dirichlet(eta=eta) for eta in ETAS},
    "dirichlet_released": Network(
        "dirichlet:DirichletClassifier",
        lambda s: (
            options(s.dirichlet.loss, prior="released") | {"dropout": s.dirichlet.released.dropout}
        ),
        recipe_changes=_released_recipe,
    ),
    "mc_dropout": Network("dropout:DropoutClassifier", lambda s: {"dropout": s.mc_dropout.dropout}),
    "learned_confidence": Network(
        "confidence:ConfidenceClassifier", _confidence_options, recipe_changes=_confidence_recipe
    ),
    "semantic": Network("semantic:SemanticClassifier", lambda s: options(s.semantic)),
    OWN_LOSS: Network("own_loss:OwnLossClassifier"),
}

# A mirrored digit is another sign, or none.
_NEVER_FLIPPED = ("svhn", "digits", "captioned_digits")


def recipe_changes(name: str, in_dist: str, backbone: str, settings: Settings) -> Options:
    """What a network and its data set decide, whatever the recipe that it shares with others."""
    own = NETWORKS[name].recipe_changes(settings, in_dist, backbone) if name in NETWORKS else {}
    return own | ({"flip": False} if in_dist in _NEVER_FLIPPED else {})


def training_spec(
    name: str, in_dist: str, backbone: str, seed: int, settings: Settings
) -> TrainingSpec:
    network = NETWORKS[name]
    if network.recipe:
        recipe, backbone = attrgetter(network.recipe)(settings), ""
    else:
        recipe = settings.recipe_of(in_dist, backbone)
    changes = recipe_changes(name, in_dist, backbone, settings)
    return TrainingSpec(
        name=name,
        in_dist=in_dist,
        backbone=backbone,
        seed=seed,
        objective=f"oodrepro.training.{network.objective}",
        # Validated again, so that 1 and 1.0 give one key.
        recipe=Recipe(**recipe.model_dump() | changes),
        options=network.options(settings),
        revision=REVISIONS.get(network.objective, 0),
        held_out=(settings.captions if network.reads_captions else settings.splits).held_out,
        train=settings.splits_of(in_dist).train,
    )


def loss_options(loss: OwnLoss) -> Options:
    # A library's cells must not depend on whether it is installed.
    key = "" if loss.code.startswith(f"{PACKAGE}.") else code_key(loss.code)
    return {"code": loss.code, "settings": loss.settings, "code_key": key}
