"""Whether an exported graph may stand in for its guard."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import stats

from oodrepro.core.errors import UserError
from oodrepro.data.pixels import Shape
from oodrepro.guard.calibration import Calibration
from oodrepro.guard.learning import blank_images, noise_images
from oodrepro.guard.portable.runtime import Outputs, outputs_of
from oodrepro.guard.predictions import NO_LABEL
from oodrepro.guard.record import Guard
from oodrepro.guard.references import References
from oodrepro.guard.verdicts import Shaped, judge, shaped
from oodrepro.measurements import Scores

logger = logging.getLogger(__name__)

# Of a score's distance from the usual plus the calibration scores' deviation, and of a p-value.
_ROUNDING = 0.01
# Of good images' labels or verdicts, int8 may change this share, and what chance adds to it.
_MOST_CHANGED, _CHANCE = 0.05, 0.95
_LEAST_CORRELATION = 0.9
_MOST_LET_IN = 2


def input_shapes(guard: Guard) -> dict[str, Shape]:
    """A model that takes other pixels than the guard has an input of its own."""
    differs = guard.model_shape != guard.shape
    return {"images": guard.shape} | ({"model_images": guard.model_shape} if differs else {})


def _trial_pixels(shape: Shape) -> Iterator[NDArray[np.float64]]:
    """Smooth images would hide a fault of resizing, and faint ones a score that saturates."""
    random, (rows, columns) = np.random.default_rng(0), np.indices(shape)[..., None]
    for contrast in (12, 50, 250):
        for grain in (1, 3, max(shape) // 4):
            noise = random.normal(size=(*shape, 3))
            yield contrast * noise[rows[..., 0] // grain, columns[..., 0] // grain]
        yield contrast * np.sin(rows * columns * random.uniform(0.01, 0.1, 3))
    for contrast, channel in product((8, 20, 50, 250), np.eye(3)):
        yield contrast * (channel - 0.4) + random.normal(0, 10, (*shape, 3))


def _trials(guard: Guard) -> list[Shaped]:
    pixels = ((110 + each).clip(0, 255).astype(np.uint8) for each in _trial_pixels(guard.shape))
    return [shaped(guard, Image.fromarray(each)) for each in pixels]


def _inputs(guard: Guard, batch: list[Shaped]) -> Mapping[str, NDArray[np.uint8]]:
    shapes = input_shapes(guard).items()
    return {name: np.stack([image[shape] for image in batch]) for name, shape in shapes}


def require_same(graph: bytes, guard: Guard) -> None:
    """In all four outputs, and under each kind of label that the file takes."""
    trials, references = _trials(guard), guard.calibration.given.scores
    split = 0 if guard.model else len(trials) // 3
    given = [row % len(guard.classes) for row in range(split)]
    labels = given + [NO_LABEL] * (len(trials) - split)
    found = outputs_of(graph, _inputs(guard, trials), labels)
    expected = judge(guard, trials[:split], given) if split else []
    expected += judge(guard, trials[split:], None)
    scores = np.array([each.score for each in expected])
    room = _ROUNDING * np.nan_to_num(references.std() + np.abs(scores - np.median(references)))
    names = [*guard.header.classes, None]
    is_same = np.isclose(found.score, scores, 0, room, equal_nan=True)
    is_same &= np.isclose(found.p_value, [each.p_value for each in expected], 0, _ROUNDING)
    is_same &= found.accepted == [each.accepted for each in expected]
    is_same &= [names[at] == each.label for at, each in zip(found.label, expected, strict=True)]
    # An image that neither can score has no label to compare.
    is_same |= ~(np.isfinite(found.score) | np.isfinite(scores) | found.accepted)
    # Rounding may tip one image into another class, or past a calibration score.
    if (wrong := np.count_nonzero(~is_same)) > 1:
        raise UserError(
            f"The exported graph gives other verdicts than the guard on {wrong} of {len(trials)} "
            "test images, and is not kept. Let the model compute in torch alone, or serve the "
            "guard with torch."
        )


def moved(calibration: Calibration, exact: Scores, rough: Scores) -> Calibration:
    """Each calibration score moves as far as int8 moves the scores of good images around it."""
    are_scored = np.isfinite(exact) & np.isfinite(rough)
    if not are_scored.any():
        raise _worse("it gives good images no score")
    before, after = np.sort(exact[are_scored]), np.sort(rough[are_scored])

    def move(references: References) -> References:
        scores = np.append(references.scores, references.floor)
        scores += np.interp(scores, before, after - before)
        return replace(references, scores=scores[:-1], floor=float(scores[-1]))

    own = calibration.own and move(calibration.own)
    return calibration._replace(given=move(calibration.given), own=own)


def _worse(how: str) -> UserError:
    return UserError(
        f"The int8 file is worse than its guard, and is not kept: {how}. Export without --int8."
    )


def require_no_worse(exact: Outputs, rough: Outputs, graphs: list[bytes], guard: Guard) -> None:
    """`exact` and `rough` are what the two `graphs`, before and after int8, say of good images."""
    count = len(exact.label)
    labels, verdicts = (exact.label != rough.label).sum(), (exact.accepted != rough.accepted).sum()
    with warnings.catch_warnings(action="ignore", category=stats.ConstantInputWarning):
        correlation = stats.spearmanr(exact.score, rough.score).statistic
    changes = (
        f"of {count} good images, {labels} change their label and {verdicts} their verdict, and "
        f"the scores' rank correlation is {correlation:.3f}"
    )
    most = stats.binom.ppf(_CHANCE, count, _MOST_CHANGED)
    if max(labels, verdicts) > most or not correlation >= _LEAST_CORRELATION:
        raise _worse(changes)
    foreign = np.concatenate([noise_images(*guard.shape), blank_images(*guard.shape)]).transpose(
        0, 2, 3, 1
    )
    trials = _inputs(
        guard, [*(shaped(guard, Image.fromarray(f)) for f in foreign), *_trials(guard)]
    )
    before, after = (outputs_of(graph, trials).accepted for graph in graphs)
    if (let_in := np.count_nonzero(after & ~before)) > _MOST_LET_IN:
        raise _worse(f"it accepts {let_in} images of noise or texture that the guard rejects")
    logger.info(
        "In int8 it takes %.0f MB instead of %.0f, and %.3g ms per image instead of %.3g. %s.",
        *(len(graphs[1]) / 1e6, len(graphs[0]) / 1e6, rough.milliseconds, exact.milliseconds),
        changes.capitalize(),
    )
