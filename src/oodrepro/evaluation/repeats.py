"""One set of scores counts once, however many printed numbers or comparisons it answers."""

from collections.abc import Hashable, Iterable, Sequence

from oodrepro.core.cells import is_image_set
from oodrepro.core.storage import fingerprint
from oodrepro.evaluation.results import Result


def origin(result: Result) -> Hashable:
    """Equal for results that are one set of scores."""
    cell, trials = result.cell, result.trials
    verifiers = [v.fingerprint for t in trials if (v := t.provenance.verifier)]
    if verifiers and is_image_set(cell.negative):
        # A second classifier hands the same verifier the same images, mostly with the same labels.
        return cell._replace(backbone=""), *verifiers
    # Two ways of tuning may choose one setting.
    return cell._replace(validation=""), *(fingerprint(*t.scores) for t in trials if t.scores)


def independent_groups(comparisons: Sequence[Iterable[Result]]) -> list[list[int]]:
    """The positions of the comparisons, grouped so that no set of scores is in two groups."""
    groups: list[tuple[set[Hashable], list[int]]] = []
    for position, sides in enumerate(comparisons):
        origins, members = set(map(origin, sides)), [position]
        for group in [group for group in groups if group[0] & origins]:
            groups.remove(group)
            origins |= group[0]
            members += group[1]
        groups.append((origins, members))
    return sorted(sorted(members) for _, members in groups)
