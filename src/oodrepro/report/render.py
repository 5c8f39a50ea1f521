"""Write a results folder's tables, figures, listings and page from its measurements."""

from functools import partial
from pathlib import Path
from typing import Any

from oodrepro.core.storage import write_text
from oodrepro.evaluation.comparison import compare
from oodrepro.evaluation.leaderboard import Board, boards
from oodrepro.evaluation.results import Results, resample, results_in
from oodrepro.measurements import measurement_paths
from oodrepro.papers.registry import ARTEFACTS, Artefact
from oodrepro.papers.table import Table
from oodrepro.report.compared import Compared
from oodrepro.report.galleries import GALLERIES, load_galleries
from oodrepro.report.leaderboard import leaderboard_forms
from oodrepro.report.own_tables import own_tables
from oodrepro.report.page.overview import overview_of
from oodrepro.report.table_forms import table_forms


def render_artefact(root: Path, artefact: Artefact, results: Results) -> list[str]:
    """Like the others here, it returns the files that it has written."""
    if isinstance(artefact, Table):
        comparisons = compare(results, artefact.name)
        for name, text in table_forms(
            artefact, results, Compared(artefact, results, comparisons)
        ).items():
            write_text(root / name, text)
    else:
        # A table's job is spared the second that matplotlib takes to import.
        from oodrepro.report.figures.draw import compose, save

        save(lambda: compose(artefact, results), [root / name for name in artefact.files])
    return list(artefact.files)


def render_leaderboard(root: Path, ranked: list[Board], results: Results) -> list[str]:
    forms = leaderboard_forms(ranked, results) if ranked else {}
    for name, text in forms.items():
        write_text(root / name, text)
    return list(forms)


def _if_measured(root: Path, artefact: Artefact, results: Results) -> list[str]:
    if any(map(results.shown, artefact.cells)):
        return render_artefact(root, artefact, results)
    for name in artefact.files:
        (root / name).unlink(missing_ok=True)
    return []


def render_listings(root: Path, results: Results) -> list[str]:
    # A table's job is spared the import of pandas too.
    from oodrepro.report.listings import ABOUT_THE_PAPERS, OF_ANY_RUN, listing_csv

    resample(results.by_cell.values())
    files = []
    for listing in OF_ANY_RUN + (ABOUT_THE_PAPERS if results.run.concerns_papers else ()):
        files.append(f"{listing.__name__}.csv")
        write_text(root / files[-1], listing_csv(listing(results)))
    files += render_leaderboard(root, boards(results), results)
    return files + [
        f for table in own_tables(results) for f in render_artefact(root, table, results)
    ]


def render_all(
    root: Path, results: Results, *, pictures: bool = True, indexed: bool = False
) -> list[str]:
    """A page that is `indexed` leads back to the index in the folder above."""
    from oodrepro.report.page.assemble import page

    files, found = render_listings(root, results), overview_of(results)
    of_papers: dict[str, Any] = {"evidence": None}
    if results.run.concerns_papers:
        # A user's own evaluation draws no figure, and is spared matplotlib.
        from oodrepro.report.dvn_evidence import dvn_evidence
        from oodrepro.report.figures import agreement, why_dvn
        from oodrepro.report.figures.draw import save
        from oodrepro.report.page.papers import about_the_papers, why_dvn_fails

        files += [f for each in ARTEFACTS.values() for f in _if_measured(root, each, results)]
        save(lambda: agreement.compose(results), [root / name for name in agreement.FILES])
        files += agreement.FILES
        of_papers |= about_the_papers(root, results, found.comparisons)
        why = [root / name for name in why_dvn.FILES]
        if evidence := dvn_evidence(results, found.comparisons):
            save(partial(why_dvn.compose, results, evidence), why)
            files += why_dvn.FILES
            of_papers |= why_dvn_fails(root, results, evidence)
        else:
            for path in why:
                path.unlink(missing_ok=True)
    shown = load_galleries(root / GALLERIES) if pictures and (root / GALLERIES).exists() else []
    write_text(root / "report.html", page(found, of_papers, shown, indexed=indexed))
    return [*files, "report.html"]


def presets_in(folder: Path) -> list[Path]:
    """The folders of results within this one, unless it is one itself."""
    inner = (path.parent for path in sorted(folder.glob("[!.]*/measurements")))
    return [] if measurement_paths(folder) else list(filter(measurement_paths, inner))


def render_presets(folder: Path, *, pictures: bool = True) -> Path:
    """Render each, and return the page that leads to them all."""
    from oodrepro.report.page.index import INDEX, index_page, require_replaceable

    require_replaceable(path := folder / INDEX)
    openings = {}
    for root in presets_in(folder):
        render_all(root, results := results_in(root), pictures=pictures, indexed=True)
        openings[root.name] = overview_of(results).opening
    write_text(path, index_page(openings))
    return path
