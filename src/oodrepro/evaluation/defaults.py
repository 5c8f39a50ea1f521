"""The settings under which a cell is a full reproduction: the defaults, which read the papers."""

from typing import Any

from oodrepro.cells import CAPTIONER, Cell
from oodrepro.config.base import Recipe, Section
from oodrepro.config.settings import Settings

DEFAULTS = Settings()

# The first prefix that matches a method's name gives its sections.
_SECTIONS: dict[str, tuple[Section, ...]] = {
    "odin_mahalanobis": (DEFAULTS.stepped_accuracy,),
    "odin": (DEFAULTS.odin,),
    "mahalanobis": (DEFAULTS.mahalanobis,),
    "lid": (DEFAULTS.lid,),
    "kd_pu": (DEFAULTS.kd_pu,),
    "mc_dropout": (DEFAULTS.mc_dropout,),
    "learned_confidence": (DEFAULTS.learned_confidence,),
    "dvn_glow": (DEFAULTS.glow.network,),
    "dvn_pixelcnn": (DEFAULTS.pixelcnn.network,),
    "dvn": (DEFAULTS.dvn.network, DEFAULTS.dvn.score),
    "dirichlet_released": (DEFAULTS.dirichlet.loss, DEFAULTS.dirichlet.released),
    "dirichlet": (DEFAULTS.dirichlet.loss, DEFAULTS.dirichlet.score),
}
_CAPTION_SECTIONS = (DEFAULTS.captions.captioner, DEFAULTS.captions.network, DEFAULTS.dvn.score)

# A variant differs from the defaults in these keys on purpose.
_VARIED = {
    "dvn_no_disentanglement": ("information_weight",),
    "dvn_gaussian_prior": ("prior",),
    "dvn_label_encoder": ("encoder_sees_label",),
    "dvn_learned_variance": ("likelihood",),
    "dvn_bernoulli": ("likelihood",),
    "dirichlet_released": ("prior",),
    "dirichlet_plain": ("smoothing", "step"),
    "dirichlet_no_step": ("step",),
    "dirichlet_smoothing_": ("smoothing",),
    "dirichlet_prior_": ("prior",),
    "dirichlet_eta_": ("eta",),
}
_MOVE_NO_METRIC = ("keep", "batched")


def _values(sections: tuple[Section, ...], without: tuple[str, ...] = ()) -> dict[str, Any]:
    skipped = {*without, *_MOVE_NO_METRIC}
    dumps = (section.model_dump(mode="json", exclude=skipped) for section in sections)
    return {key: value for dump in dumps for key, value in dump.items()}


def method_defaults(cell: Cell) -> dict[str, Any]:
    """The default options of the method and its networks. Empty for an unknown method."""
    if cell.backbone == CAPTIONER:
        return _values(_CAPTION_SECTIONS)
    sections = next((v for prefix, v in _SECTIONS.items() if cell.method.startswith(prefix)), ())
    varied = next((v for prefix, v in _VARIED.items() if cell.method.startswith(prefix)), ())
    return _values(sections, varied)


def attack_defaults(name: str) -> dict[str, Any]:
    section = getattr(DEFAULTS.attacks, name, None)
    return _values((section,)) if section else {}


def classifier_recipe(cell: Cell) -> Recipe | None:
    return getattr(DEFAULTS.classifiers, cell.backbone, None)


def verifier_recipe(cell: Cell) -> Recipe | None:
    if cell.backbone == CAPTIONER:
        return DEFAULTS.captions.recipe
    others = {"dvn_glow": DEFAULTS.glow.recipe, "dvn_pixelcnn": DEFAULTS.pixelcnn.recipe}
    return others.get(cell.method, DEFAULTS.dvn.recipe if cell.method.startswith("dvn") else None)
