"""Cells whose validation follows from what their method is tuned on."""

from collections.abc import Iterable
from itertools import product

from oodrepro.config.settings import Settings
from oodrepro.core.cells import ATTACKS, Cell, is_image_set, without_positives
from oodrepro.methods.method import Purpose
from oodrepro.methods.own import own_detector, validations_of
from oodrepro.methods.records import METHODS, ON_ANY_CLASSIFIER, ON_REQUEST, method_of


def measured_cell(
    in_dist: str, backbone: str, negative: str, method: str, validation: str = ""
) -> Cell:
    """The cell that answers a printed one, whose `validation` may only be a column's heading."""
    cell = Cell(in_dist, backbone, negative, method, "")
    record = method_of(cell)
    if not negative:
        # A detector leaves its classifier untouched, so the accuracy is the classifier's.
        own = record.purpose is Purpose.ACCURACY
        return cell if own else cell._replace(method=record.classifier)
    choices = record.validations
    return cell._replace(validation=validation if validation in choices else choices[0])


def untuned_on_negatives(
    subject: tuple[str, str], negatives: Iterable[str], methods: Iterable[str]
) -> list[Cell]:
    """Cells in which a baseline that needs tuning gets FGSM, so that no image is set aside."""
    return [measured_cell(*subject, *pair, "adversarial") for pair in product(negatives, methods)]


def added_detectors(cells: Iterable[Cell], settings: Settings) -> list[Cell]:
    """A user's detectors, and those run on request, on every backbone and negative of `cells`."""
    tunings = {name: METHODS[name].validations for name in ON_REQUEST if name in settings.methods}
    if settings.tune_on:
        named = (METHODS[name] for name in ON_ANY_CLASSIFIER if name in settings.methods)
        tunings |= {each.name: each.validations for each in named if "none" not in each.validations}
    for name in (*settings.methods, *settings.own.detectors):
        if own := own_detector(name, settings):
            tunings[name] = validations_of(own, settings)
    subjects = dict.fromkeys(
        (cell.in_dist, cell.backbone, without_positives(cell.negative))
        for cell in cells
        if tunings and not method_of(cell).reads_captions
    )
    return [
        Cell(in_dist, backbone, negative, name, validation)
        for in_dist, backbone, negative in subjects
        if is_image_set(negative) or negative in ATTACKS
        for name, validations in tunings.items()
        for validation in validations
        # None of a user's negatives is set aside for tuning.
        if validation != "ood" or negative not in settings.own.negatives
    ]
