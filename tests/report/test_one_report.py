"""The one report, and when the render job writes which file."""

import csv
import shutil

import pytest
from matplotlib.figure import Figure

from oodrepro.config.specs import RenderSpec
from oodrepro.core.cells import Cell
from oodrepro.core.errors import UserError
from oodrepro.report import stamps
from oodrepro.report.figures import agreement, why_dvn
from oodrepro.report.one_report import render_presets
from oodrepro.workflow.jobs import render as job
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.plan import is_rendered
from synthetic import as_toys, write

DVN = Cell("cifar100", "resnet34", "svhn", "dvn", "none")
MSP = DVN._replace(method="msp")
PERFECT, REVERSED = (range(50, 100), range(50)), (range(50), range(50, 100))


@pytest.fixture(scope="module", autouse=True)
def blank_figures():
    with pytest.MonkeyPatch.context() as patch:
        for module in (agreement, why_dvn):
            patch.setattr(module, "compose", lambda *_, **__: Figure((0.1, 0.1)))
        yield


def spec(root, target, methods=(), **changes):
    run = {"preset": root.name, "toy_data": False, "tolerance": 2, "unavailable": {}} | changes
    return RenderSpec(target=target, run=run, methods=methods)


def run(root, target="report", **changes):
    job.run(spec(root, target, **changes), Layout(root))


def is_done(root, target):
    return is_rendered(spec(root, target), Layout(root))


def contents(folder, *but):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not {*but} & {*path.parts}}


def times(folder):
    return {path: path.stat().st_mtime_ns for path in contents(folder)}


@pytest.fixture(scope="module")
def rendered(tmp_path_factory, blank_figures):
    """The narrow run reproduces DVN, and the full one does not."""
    folder = tmp_path_factory.mktemp("results")
    write(folder / "narrow", [DVN, MSP], scores=PERFECT, recipe={"width": 0.5})
    write(folder / "full", [DVN], scores=REVERSED)
    run(folder / "narrow")
    return folder


@pytest.fixture
def folder(rendered, tmp_path):
    return shutil.copytree(rendered, tmp_path / "results")


def test_each_number_and_claim_stands_once_from_its_best_evidence(rendered):
    numbers, claims = (
        list(csv.DictReader((rendered / f"{name}.csv").read_text().splitlines()))
        for name in ("comparison", "claims")
    )
    assert (len(numbers), len(claims)) == (866, 25)
    assert {(row["preset"], row["verdict"]) for row in numbers if row["measured"]} == {
        ("full", "worse")
    }
    assert (rendered / "tables/dvn_table2.tex").exists()
    page = (rendered / "narrow/report.html").read_text()
    assert 'href="../index.html#dvn_detects_ood"' in page
    assert "Do these papers reproduce?" not in page


def test_a_clone_gets_its_page_and_keeps_what_is_committed(folder, capsys):
    root, page = folder / "narrow", (folder / "narrow/report.html").read_text()
    for name in ("work", "tables", "figures", "compared"):
        shutil.rmtree(root / name)
    (root / "report.html").unlink()
    before = times(folder)
    run(root, unavailable={"coco": "This machine lacks it."})
    assert times(folder).items() >= before.items()
    assert (root / "report.html").read_text() == page
    assert capsys.readouterr().out.strip().endswith(f"Open {folder / 'index.html'}.")


def test_a_toy_run_leaves_the_report_alone_and_alone_gets_a_link(folder):
    write(folder / "full", [MSP])
    before = contents(folder)
    run(write(folder / "demo #1", as_toys([MSP])), toy_data=True)
    assert contents(folder, "demo #1") == before
    for name in ("narrow", "full"):
        shutil.rmtree(folder / name)
    render_presets(folder)
    assert 'href="demo%20%231/report.html"' in (folder / "index.html").read_text()
    assert {path.name for path in contents(folder, "demo #1")} == {"index.html", stamps.STAMP}


@pytest.mark.parametrize("name", ["index.html", "tables/dvn_table3.csv"])
def test_a_file_of_someone_elses_stops_the_whole_report(folder, name):
    (folder / name).write_text("Mine")
    write(folder / "full", [DVN._replace(negative="cw")])
    before = contents(folder, "narrow", "full")
    with pytest.raises(UserError, match="was not written by oodrepro"):
        run(folder / "full")
    assert contents(folder, "narrow", "full") == before


def test_whatever_overwrites_an_output_makes_its_target_due(folder, capsys):
    root = folder / "narrow"
    run(root, "compare")
    assert (is_done(root, "report"), is_done(root, "compare")) == (True, True)
    assert "report.html" in capsys.readouterr().out
    run(root, "leaderboard", methods=("msp",))
    assert (is_done(root, "report"), is_done(root, "compare")) == (False, False)
    run(root, "compare")
    run(root, "dvn_table2", tolerance=50)
    assert (is_done(root, "report"), is_done(root, "compare")) == (False, True)


def test_another_tolerance_outdates_the_page_and_compare_does_not_name_it(folder, capsys):
    run(root := folder / "narrow", "compare", tolerance=0.1)
    assert not is_done(root, "report")
    output = capsys.readouterr().out
    assert "report.html" not in output
    assert "index.html" not in output


def test_a_peers_measurement_outdates_a_preset_and_the_report(folder):
    assert stamps.is_report_current(folder)
    write(folder / "full", [MSP])
    assert not is_done(folder / "narrow", "report")
    assert stamps.is_report_due(folder / "narrow")
