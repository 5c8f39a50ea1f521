import re
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from oodrepro.core.cells import Cell
from oodrepro.evaluation.comparison import compare
from oodrepro.evaluation.evidence import merged
from oodrepro.evaluation.results import Results, gather, results_in
from oodrepro.evaluation.run import Run
from oodrepro.methods.networks import NETWORKS
from oodrepro.papers.registry import ARTEFACTS, published
from oodrepro.papers.table import Table
from oodrepro.report.compared import Compared
from oodrepro.report.grid import fill
from oodrepro.report.table_forms import table_forms
from oodrepro.report.table_latex import as_latex
from oodrepro.report.table_markdown import as_markdown
from synthetic import as_toys, measurement, pages_of, render, write, write_run

TABLES = {name: table for name, table in ARTEFACTS.items() if isinstance(table, Table)}
PUBLISHED = sorted({number.artefact for number in published()})
DVN = Cell("cifar10", "densenet100", "svhn", "dvn", "none")
AUROC_75 = ([1, 3], [0, 2])


@pytest.fixture(autouse=True)
def _recipes_as_if_published(monkeypatch):
    """Or every number of DVN would be starred, as `test_firmness.py` shows."""
    for name, network in NETWORKS.items():
        monkeypatch.setitem(NETWORKS, name, replace(network, open_recipe=False))


def entries(grid):
    """Those of each row, by their headings."""

    def entry(box):
        return box.text + box.after + f" [{','.join(box.marks)}]" * bool(box.marks)

    return [dict(zip(map(str, grid.headings), map(entry, row), strict=True)) for row in grid.rows]


def rendered(root, name):
    """The entries, the Markdown and the LaTeX."""
    render(root, name)
    _, markdown, latex, _ = ((root / path).read_text() for path in ARTEFACTS[name].files)
    # Most tests are not about the stars.
    markdown = re.sub("<sup>.*?</sup>", "", markdown)
    return entries(fill(TABLES[name], results_in(root))), markdown, latex


def preset(name, measurements):
    return Results(Run(preset=name, toy_data=False), gather(measurements, name))


def assert_well_formed(latex):
    assert latex.isascii()
    assert latex.count("{") == latex.count("}")
    for kinds, body in re.findall(r"begin\{tabular\}\{(\S+)\}\n(.*?)end\{tabular", latex, re.S):
        for line in (line for line in body.splitlines() if line.endswith(r"\\")):
            spanned = sum(int(width) - 1 for width in re.findall(r"multicolumn\{(\d+)", line))
            assert line.count(" & ") + 1 + spanned == 2 * kinds.count("r")


def test_the_csv_has_one_row_of_plain_fields_for_each_number(tmp_path):
    odin = DVN._replace(method="odin", validation="ood")
    for seed, scores in enumerate([AUROC_75, ([0, 2], [1, 3])]):
        write(tmp_path, [odin], seed, scores=scores)
    render(tmp_path, "dvn_table2")
    rows = pd.read_csv(tmp_path / "tables/dvn_table2.csv")
    printed = [number.value for number in published() if number.artefact == "dvn_table2"]
    assert set(rows.published.dropna()) == set(printed)
    (row,) = rows.dropna(subset="value").query("metric == 'auroc'").itertuples(index=False)
    assert row[:7] == (*odin, "auroc", 50)
    assert (row.ci_low < 50 < row.ci_high, row.published, row.seed_sd) == (True, 95.5, 35.3553)
    assert (row.printed_under, row.preset, row.firm) == ("ood", tmp_path.name, False)
    assert row.indicative
    assert "interval" in row.doubts
    assert len(rows) == len(printed)
    assert not rows.duplicated([*Cell._fields, "metric", "printed_under"]).any()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_each_published_table_fits_two_pages_when_all_is_measured(tmp_path):
    """With three seeds, two presets and stars."""
    files, random = {}, np.random.default_rng(0)
    pool = [(random.normal(size=20), random.normal(-gap, 1, 20)) for gap in (0, 1, 2, 9, 9)]
    for name in PUBLISHED:
        cells = TABLES[name].cells
        made = [
            measurement(cell, seed, scores=pool[(index + seed) % len(pool)])
            for index, cell in enumerate(cells)
            for seed in range(3)
        ]
        results = merged([preset("one", made[:15]), preset("two", made[15:])])
        # The pool's few pairs of scores need resampling only once.
        shared = defaultdict(dict)
        for trial in (t for r in results.by_cell.values() for t in r.trials if t.scores):
            object.__setattr__(trial, "_replicates", shared[trial.scores[1].tobytes()])
        compared = Compared(TABLES[name], results, compare(results, name))
        files |= table_forms(TABLES[name], compared)
    pages = pages_of({name: text for name, text in files.items() if name.endswith("tex")}, tmp_path)
    assert len(pages) == 2 * len(PUBLISHED)
    assert max(pages.values()) == pages["tables/dvn_table2.tex"] == 2
    assert r"$\pm$" in files["tables/dvn_table2.tex"]
    assert "{[}" in files["compared/dirichlet_table2.tex"]


def test_table_2_has_a_row_for_each_method_under_each_validation(tmp_path):
    write(tmp_path, [DVN], scores=AUROC_75)
    write(tmp_path, [DVN._replace(method="odin", validation="ood")], scores=([1], [0]))
    rows, markdown, _ = rendered(tmp_path, "dvn_table2")
    halves = [f"Validation on {half} samples: AUROC" for half in ("OOD", "adversarial")]
    found = {row["Method"]: [row[half].split(" [")[0] for half in halves] for row in rows[:3]}
    assert found["ODIN"] == ["100.0", "not run"]
    assert found["DVN"] == ["75.0", "75.0"]
    assert " / " not in markdown


def test_merged_results_mark_the_preset_and_compare_only_within_one():
    dvn = [DVN._replace(negative=name) for name in ("deepfool", "cw", "bim")]
    lid = [cell._replace(method="lid", validation="adversarial") for cell in dvn]
    small = [measurement(cell, scores=AUROC_75) for cell in dvn + lid]
    large = measurement(dvn[2], scores=([1] * 20, [0] * 20))
    results = merged([preset("small", small), preset("large", [large])])
    grid = fill(TABLES["dvn_table3"], results)
    assert "(preset small, unless marked)" in grid.caption
    assert "[a] From the preset large." in map(str, grid.notes)
    _, of_lid, _, of_dvn, *_ = grid.rows
    assert (of_dvn[4].text, of_dvn[4].marks[-1], of_dvn[5].text) == ("100.00", "a", "-")
    assert [box.best for box in of_lid[2:]] == [True, True, False, False]
    assert not of_dvn[4].best
    unpublished = fill(TABLES["dvn_same_images"], results)
    assert {box.preset for box in unpublished.boxes if box.result} == {"small"}


def test_a_miscopied_number_is_marked_beside_ours(tmp_path):
    suf = Cell("cifar10", "densenet100", "deepfool", "mahalanobis", "adversarial")
    render(write(tmp_path, [suf], scores=AUROC_75), "dvn_table3")
    latex = (tmp_path / "compared/dvn_table3.tex").read_text()
    assert r"87.95 & \smash{\textsuperscript{\ddag{}}}" in latex
    for text in (latex, (tmp_path / "tables/dvn_table3.csv").read_text()):
        assert "87.95 where Lee et al. give 83.42" in text


def test_table_1_shows_the_difference_from_cross_entropy(tmp_path):
    write(tmp_path, [Cell("cifar10", "vgg13", "", "cross_entropy", "")], accuracy=90)
    write(tmp_path, [Cell("cifar10", "vgg13", "", "dirichlet", "")], accuracy=89.5)
    assert rendered(tmp_path, "dirichlet_table1")[0][0]["Dirichlet"] == "89.5 (-0.5) [*,†]"


def test_the_readings_stand_between_the_print_and_their_best(tmp_path):
    ratio = DVN._replace(method="dvn_reading_ratio")
    write(tmp_path, [DVN, ratio._replace(negative="bim")], scores=AUROC_75)
    write(tmp_path, [ratio], scores=([1], [0]), counts={"svhn/test": 10_000})
    write(tmp_path, [DVN._replace(negative="bim")], scores=([0], [1]))
    diagnostic = DVN._replace(method="dvn_normalised_negatives")
    write(
        tmp_path,
        [diagnostic._replace(negative=n) for n in ("bim", "test_images")],
        scores=([1], [0]),
    )
    (on_ood, on_attacks, *_, best, last), markdown, _ = rendered(tmp_path, "dvn_readings")
    columns = [f"AUROC: {name}" for name in ("SVHN", "BIM", "CW")]
    assert [on_ood[name] for name in columns] == ["99.00", "99.82", "96.38"]
    assert [on_attacks[name] for name in columns] == ["98.10", "99.82", "96.38"]
    assert [best[name].split(" [")[0] for name in columns] == ["100.00", "75.00", "not run"]
    assert (last["AUROC: BIM"][:6], last["AUROC: Mean"]) == ("100.00", "-")
    assert not any("**" in line for line in markdown.splitlines() if "Diagnostic:" in line)
    assert "nothing shows that the authors did this" in markdown
    assert "as percentages except for bits per dimension" in markdown


def test_a_verifiers_held_out_figures_are_means_over_the_seeds(tmp_path):
    write(tmp_path, [DVN], 0, verifier_record={"held_out": {"bits_per_dimension": 3}})
    held_out = {"bits_per_dimension": 4, "label_accuracy": 20}
    write(tmp_path, [DVN], 1, verifier_record={"held_out": held_out})
    row = rendered(tmp_path, "dvn_readings")[0][2]
    assert row["The verifier, on held-out images: Bits per dimension"] == "3.50"
    assert row["The verifier, on held-out images: Label found by the score"] == "not run"


def test_a_metric_or_a_detectors_own_figure_comes_before_its_verifiers():
    held_out = {"auroc": 1, "clean_accepted": 1, "label_accuracy": 20}
    result = gather([measurement(DVN, scores=AUROC_75, verifier_record={"held_out": held_out})])
    assert [result[DVN].number(name) for name in held_out] == [75, 95, 20]
    plain = DVN._replace(method="msp")
    assert gather([measurement(plain)])[plain].number("accuracy") is None


def test_notes_give_the_kinds_of_departure_and_the_csv_their_details(tmp_path):
    write(tmp_path, [DVN], scores=([1, 3] * 50, [0, 2] * 50), counts={"svhn/test": 10_000})
    write(tmp_path, [DVN._replace(negative="tinyimagenet_rebuilt")], scores=AUROC_75)
    rows, *texts = rendered(tmp_path, "dvn_table2")
    assert rows[7]["Validation on OOD samples: AUROC"] == "75.0 [*]"
    for text in texts:
        assert re.search(
            "Indicative only, for at least one of these reasons: [^.]*stand-in set", text
        )
        assert "minor differences: partial set" in text
        assert "10,000" not in text
    assert "10,000 of the 26,032" in (tmp_path / "tables/dvn_table2.csv").read_text()


@pytest.mark.parametrize("name", TABLES)
def test_a_toy_table_is_full_and_well_formed(name):
    cells = as_toys(TABLES[name].cells)
    results = Results(Run(preset="demo", toy_data=True), gather([measurement(c) for c in cells]))
    grid = fill(TABLES[name], results)
    markdown = as_markdown(grid)
    assert "Toy results" in markdown
    assert len({tuple(box.text for box in row) for row in grid.rows}) == len(grid.rows)

    columns = len(grid.headings)
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    assert not re.search("not run|CIFAR|SVHN|CUB", "".join(lines))
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {columns + 1}
    assert_well_formed(as_latex(grid))


def test_toy_sets_that_coincide_appear_once(tmp_path):
    write(tmp_path, as_toys(TABLES["dvn_table4"].cells + TABLES["dirichlet_table1"].cells))
    assert list(rendered(tmp_path, "dvn_table4")[0][0]) == ["Method", "Digits"]


def test_several_seeds_give_their_number_and_spread_a_mean_and_the_best(tmp_path):
    attacks = ("deepfool", "cw", "bim")
    lid = DVN._replace(method="lid", validation="adversarial")
    for seed, scores in enumerate([AUROC_75, ([0, 2], [1, 3])]):
        write(tmp_path, [DVN._replace(negative=name) for name in attacks[1:]], seed, scores=scores)
        write(tmp_path, [DVN._replace(negative="deepfool")], seed, scores=([1], [0]))
        write(tmp_path, [lid._replace(negative=name) for name in attacks], seed, scores=AUROC_75)
        write(tmp_path, [lid._replace(negative="bim", method="kd_pu")], seed, scores=AUROC_75)
    rows, markdown, latex = rendered(tmp_path, "dvn_table3")
    assert "| **100.00** ± 0.00 | 50.00 ± 35.36 | 50.00 ± 35.36 | 66.67 ± 23.57 |" in markdown
    assert "| 75.00 ± 0.00 | **75.00** ± 0.00 | **75.00** ± 0.00 | **75.00** ± 0.00 |" in markdown
    assert re.search(r"textbf\{100.00\} & \S*~\$\\pm\$0.00", latex)
    assert all("standard deviation over 2 seeds" in text for text in (markdown, latex))
    means = [row["Mean"].split(" [")[0] for row in rows[:4]]
    assert means == ["-", "75.00", "-", "66.67"]


def test_the_best_error_is_the_lowest_and_each_block_has_its_own(tmp_path):
    msp = Cell("cifar10", "vgg13", "isun", "msp", "none")
    write(tmp_path, [msp, msp._replace(in_dist="svhn")], scores=AUROC_75)
    write(tmp_path, [msp._replace(method="dirichlet")], scores=([1], [0]))
    lines = rendered(tmp_path, "dirichlet_table2")[1].splitlines()
    assert any("| Dirichlet | **0.0** | **0.0** | **100.0** |" in line for line in lines)
    assert sum("**" in line for line in lines) == 1


def test_latex_sets_the_published_value_and_the_interval_beside_ours(tmp_path):
    write(tmp_path, [DVN], scores=([1], [0]), record={"held_out": {"accuracy": 80}})
    render(tmp_path, "dvn_table2")
    latex = (tmp_path / "compared/dvn_table2.tex").read_text()
    assert latex.count(r"\rlap{{[}100.0, 100.0]}") == 5
    for value in ("96.4", "99.0", "95.1", "95.2", "98.1"):
        assert rf"\smash{{\textsuperscript{{\dag{{}}}}}} & {value} &" in latex
    assert "left out: 89." in latex
    assert_well_formed(latex)


@pytest.mark.parametrize("name", PUBLISHED)
def test_latex_holds_each_published_value(name, tmp_path):
    render(tmp_path, name)
    latex = (tmp_path / f"compared/{name}.tex").read_text()
    values = re.findall(r"& (\d+\.\d+)", latex)
    assert sorted(map(float, values)) == sorted(n.value for n in published() if n.artefact == name)


def test_text_is_escaped(tmp_path):
    write_run(tmp_path, preset=r"a_b|<i>&50%\x")
    _, markdown, latex = rendered(tmp_path, "dvn_table7")
    assert r"a\_b\|\<i\>\&50%\\x" in markdown
    assert r"a\_b\textbar{}\textless{}i\textgreater{}\&50\%\textbackslash{}x" in latex
