"""The report beside the presets' folders, which gives each number and claim once."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from oodrepro.core.errors import UserError
from oodrepro.core.storage import atomic, write_text
from oodrepro.evaluation.evidence import is_real, merged, presets_in, with_peers
from oodrepro.evaluation.results import Results, results_in
from oodrepro.report import stamps
from oodrepro.report.page.templating import filled
from oodrepro.report.render import render_all, render_preset
from oodrepro.report.stamps import INDEX, STAMP, Stamp


def _not_ours(path: Path) -> UserError:
    return UserError(f"{path} was not written by oodrepro. Move it, or choose another folder.")


def require_replaceable(folder: Path) -> None:
    if (folder / INDEX).exists() and not stamps.is_our_page(folder / INDEX):
        raise _not_ours(folder / INDEX)


def _publish(draft: Path, folder: Path, new: Stamp) -> None:
    """Nothing is written if a file of someone else's is in the way."""
    old = stamps.load_stamp(folder / STAMP)
    present = stamps.stamp_of("", folder, {*old.files, *new.files}).files
    changed = [name for name in new.files if present[name] != new.files[name]]
    for name in changed:
        if (folder / name).exists() and name not in (INDEX, *old.files):
            raise _not_ours(folder / name)
    for name in old.files.keys() - new.files.keys():
        is_within = not Path(name).is_absolute() and ".." not in Path(name).parts
        if is_within and present[name] == old.files[name]:
            (folder / name).unlink(missing_ok=True)
    # The stamp comes first, so that the files of a broken run are known to be ours.
    stamps.save_stamp(folder / STAMP, new)
    for name in changed:
        with atomic(folder / name) as partial:
            partial.write_bytes((draft / name).read_bytes())


def render_report(folder: Path, runs: Sequence[Results], state: str) -> None:
    """`state` is from before `runs` were read. With no real run, it only leads to the others."""
    require_replaceable(folder)
    with TemporaryDirectory() as temporary:
        draft, files = Path(temporary), [INDEX]
        if real := [each for each in runs if is_real(each.run) and each.by_cell]:
            files = render_all(draft, merged(real), pictures=False)
        else:
            names = [root.name for root in stamps.with_a_page(folder)]
            write_text(draft / INDEX, filled(INDEX, folders=names))
            state = stamps.report_state(folder)
        _publish(draft, folder, stamps.stamp_of(state, draft, files))


def render_presets(folder: Path, *, pictures: bool = True) -> None:
    """Each preset's own files, and then the one report."""
    require_replaceable(folder)
    roots, state = presets_in(folder), stamps.report_state(folder)
    states, runs = list(map(stamps.preset_state, roots)), with_peers(map(results_in, roots))
    for root, results, own_state in zip(roots, runs, states, strict=True):
        render_preset(root, results, own_state, pictures=pictures, indexed=True)
    render_report(folder, runs, state)
