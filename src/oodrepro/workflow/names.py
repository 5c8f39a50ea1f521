"""Whether every name in the settings stands for something."""

from collections.abc import Sequence

from oodrepro.config.checkpoints import COLOURS
from oodrepro.config.classifiers import Classifiers
from oodrepro.config.settings import Settings
from oodrepro.core.cells import (
    ADAPTIVE,
    ALL_POSITIVES,
    ATTACKS,
    BUDGETS,
    EIGHT_BIT,
    HARMLESS,
    MISMATCHED_CAPTIONS,
    MISTAKES,
    NOISY_TWINS,
    TEST_IMAGES,
    Cell,
    without_positives,
)
from oodrepro.core.errors import UserError, unknown
from oodrepro.data.catalogue import SETS, TOY_IN_DIST, TOY_NEGATIVES, stand_ins
from oodrepro.methods.library import LIBRARY
from oodrepro.methods.records import METHODS
from oodrepro.papers.leaderboard import LEADERBOARD
from oodrepro.papers.registry import EXTRA_TABLES

_SUFFIXES = ("", EIGHT_BIT, ALL_POSITIVES, NOISY_TWINS)
_TUNING_SETS = [name for name in SETS if not SETS[name].for_captions]
_OWN_CLASSIFIERS_SETS = ["cifar10", "cifar100", "svhn"]


def check_names(settings: Settings) -> None:
    attacks = [attack + suffix for attack in ATTACKS for suffix in _SUFFIXES]
    controls = [*HARMLESS, MISMATCHED_CAPTIONS, TEST_IMAGES]
    negatives = [*SETS, *attacks, ADAPTIVE, *BUDGETS, MISTAKES, *controls]
    own = settings.own
    left_out = [name for entry in settings.leave_out for name in entry.split("/")]
    for kind, names, known, added in (
        (
            "data set",
            (*settings.datasets, *settings.caps),
            [name for name in SETS if SETS[name].labelled],
            {},
        ),
        ("backbone", settings.backbones, list(Classifiers.model_fields), own.classifiers),
        ("method", settings.methods, [*METHODS, *LIBRARY], own.detectors),
        ("negative", settings.negatives + settings.extra_negatives, negatives, own.negatives),
        ("set to tune on", list(filter(None, [settings.tune_on])), _TUNING_SETS, own.negatives),
        ("extra table", settings.extra_tables, [*EXTRA_TABLES, LEADERBOARD], {}),
        ("released backbone", settings.released, list(COLOURS), {}),
        ("name to leave out", left_out, [*SETS, *Classifiers.model_fields, *METHODS], {}),
        ("trained_on", [c.trained_on for c in own.classifiers.values()], _OWN_CLASSIFIERS_SETS, {}),
    ):
        if taken := [name for name in added if name in known]:
            raise UserError(f"'{taken[0]}' is already a {kind}. Give yours another name.")
        for name in names:
            if name not in (*known, *added):
                raise UserError(unknown(kind, name, [*known, *added]))
    if settings.tune_on and settings.tune_on in settings.negatives:
        raise UserError(
            f"{settings.tune_on} is in both tune_on and negatives, and a set that tunes is not "
            "tested. Take it out of one."
        )
    for name, source in ((name, each.path) for name, each in own.negatives.items()):
        if not source.exists():
            raise UserError(f"own.negatives.{name} is {source}, which does not exist. Correct it.")


def unanswered(settings: Settings, cells: Sequence[Cell]) -> list[str]:
    """The names that narrow the run, and that none of these cells has."""
    negatives = {cell.negative for cell in cells}
    toys = TOY_NEGATIVES if settings.toy_data else {}
    negatives |= {name for name in SETS if {toys.get(name), *stand_ins(name)} & negatives}
    in_dists = {cell.in_dist for cell in cells}
    in_dists |= {name for name, toy in TOY_IN_DIST.items() if toy in in_dists}
    found = {
        "datasets": in_dists,
        "backbones": {cell.backbone for cell in cells},
        "methods": {cell.method for cell in cells},
        "negatives": negatives,
    }
    return [
        f"{key}={name}"
        for key, names in found.items()
        for name in getattr(settings, key)
        if without_positives(name) not in names
    ]
