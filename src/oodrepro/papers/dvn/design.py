"""What the benchmark measures on the paper's six classifiers, beyond its tables."""

from collections.abc import Iterable, Iterator
from itertools import product

from oodrepro.config.settings import Settings
from oodrepro.core.cells import Cell, attack_of, without_positives
from oodrepro.data.catalogue import SETS
from oodrepro.methods.cells import untuned_on_negatives
from oodrepro.methods.records import COMPARED, ON_ANY_CLASSIFIER, family, method_of
from oodrepro.papers.dvn.tables import ABLATED, TABLES

_PRINTED = TABLES[2].cells + TABLES[3].cells
_RIVALS = (
    "msp",
    *dict.fromkeys(cell.method for cell in _PRINTED),
    *(method.name for method in family("feature_verifier") if method.name in COMPARED),
)
_VARIANTS = tuple(method.name for method in family("dvn") if not method.group)


def _crossed(
    subject: tuple[str, str], negatives: Iterable[str], methods: Iterable[str]
) -> list[Cell]:
    names = {without_positives(name) for name in negatives} - {subject[0]}
    usable = [n for n in names if attack_of(n) or (n in SETS and not SETS[n].for_captions)]
    return [
        cell._replace(validation=validation)
        for cell in (Cell(*subject, *pair, "") for pair in product(usable, methods))
        for validation in method_of(cell).validations
    ]


def _own_cells(
    settings: Settings, subject: tuple[str, str], negatives: tuple[str, ...]
) -> Iterator[Cell]:
    """What a user's additions bring to one classifier.

    Their negatives are tested on the ablated one and on their own classifiers, and on the other
    five if `negatives` names them.
    """
    own, (in_dist, backbone) = settings.own, subject
    further = settings.extra_negatives + settings.negatives
    methods = (*ON_ANY_CLASSIFIER, "dvn")
    folders = [name for name in own.negatives if subject == ABLATED or name in settings.negatives]
    yield from untuned_on_negatives(subject, folders, methods)
    for name, classifier in own.classifiers.items():
        if classifier.trained_on == in_dist and backbone == "resnet34":
            yield from _crossed((in_dist, name), negatives + further, methods)
            yield from untuned_on_negatives((in_dist, name), own.negatives, methods)


def further_cells(settings: Settings) -> Iterator[Cell]:
    """The classifier of the ablations meets every rival, variant and extra negative.

    The other five get maximum softmax beside the printed methods, and any negative that is asked
    for by name.
    """
    for subject in dict.fromkeys(cell[:2] for cell in _PRINTED):
        negatives = tuple(cell.negative for cell in _PRINTED if cell[:2] == subject)
        if subject == ABLATED:
            negatives += settings.extra_negatives + settings.negatives
            yield from _crossed(subject, negatives, _RIVALS + _VARIANTS)
        else:
            yield from _crossed(subject, negatives, ["msp"])
            yield from _crossed(subject, settings.negatives, _RIVALS)
        yield from _own_cells(settings, subject, negatives)
