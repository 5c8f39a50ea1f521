import re
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest

from oodrepro.core.cells import Cell
from oodrepro.evaluation.results import Results, gather, results_in
from oodrepro.evaluation.run import Run
from oodrepro.methods.networks import NETWORKS
from oodrepro.papers.registry import ARTEFACTS, published
from oodrepro.papers.table import Table
from oodrepro.report.grid import fill
from oodrepro.report.page.tables import tables_worth_showing
from oodrepro.report.table_latex import as_latex
from oodrepro.report.table_markdown import as_markdown
from synthetic import as_toys, measurement, render, write, write_run
from toys import REPOSITORY

TABLES = {name: table for name, table in ARTEFACTS.items() if isinstance(table, Table)}
DVN = Cell("cifar10", "densenet100", "svhn", "dvn", "none")
AUROC_75 = ([1, 3], [0, 2])


@pytest.fixture(autouse=True)
def _recipes_as_if_published(monkeypatch):
    """Or every number of DVN would be starred, as `test_firmness.py` shows."""
    for name, network in NETWORKS.items():
        monkeypatch.setitem(NETWORKS, name, replace(network, open_recipe=False))


def rendered(root, name):
    """The entries of each row by their headings, the Markdown and the LaTeX."""
    render(root, name)
    _, markdown, latex, _ = ((root / path).read_text() for path in ARTEFACTS[name].files)
    grid = fill(TABLES[name], results_in(root))

    def entry(box):
        marks = (f" [{','.join(span.marks)}]" if span.marks else "" for span in box.spans)
        return " / ".join(s.text + s.after + m for s, m in zip(box.spans, marks, strict=True))

    def notes(row):
        return " ".join(map(str, grid.footnotes.notes(d for box in row for d in box.deviations)))

    headings = [*map(str, grid.headings), "Notes"]
    rows = ([*map(entry, row), notes(row)] for row in grid.rows)
    return [dict(zip(headings, row, strict=True)) for row in rows], markdown, latex


def assert_well_formed(latex):
    assert latex.isascii()
    assert latex.count("{") == latex.count("}")
    for kinds, body in re.findall(r"begin\{tabular\}\{(\w+)\}(.*?)end\{tabular", latex, re.S):
        for line in (line for line in body.splitlines() if line.endswith(r"\\")):
            spanned = sum(int(width) - 1 for width in re.findall(r"multicolumn\{(\d+)", line))
            assert line.count(" & ") + 1 + spanned == len(kinds)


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


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_every_table_fits_a_plain_article_at_seven_points_or_more(tmp_path):
    files = sorted(REPOSITORY.glob("results/reference/*/*.tex"))
    for name, table in TABLES.items():
        results = Results(
            Run(preset="all", toy_data=False), gather([*map(measurement, table.cells)])
        )
        files.append(tmp_path / f"{name}.tex")
        files[-1].write_text(as_latex(fill(table.unstacked(), results)))
    inputs = "".join(rf"\input{{{file}}}\clearpage " for file in files)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "main.tex").write_text(start + inputs + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "main.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    log = (tmp_path / "main.log").read_text(errors="replace")
    assert not re.findall(r"Float too large.*|Overfull .hbox \(\d\d+\..*", log)
    # Computer Modern's files are called after their sizes.
    assert min(map(int, re.findall(r"cm[a-z]+(\d+)\.pfb", log.replace("\n", "")))) >= 7
    assert not any("resizebox" in file.read_text() for file in files)


def test_table_2_joins_its_methods_under_each_validation(tmp_path):
    write(tmp_path, [DVN], scores=AUROC_75)
    write(tmp_path, [DVN._replace(method="odin", validation="ood")], scores=([1], [0]))
    (first, second, *_), _, _ = rendered(tmp_path, "dvn_table2")
    rest = "not run / 75.0 / not run / not run"
    assert first["Validation on OOD samples: AUROC"] == f"100.0 / {rest}"
    assert first["Validation on adversarial samples: AUROC"] == f"not run / {rest}"
    assert second["Validation on OOD samples: AUROC"] == "not run"


def test_table_3_has_its_backbones_side_by_side(tmp_path):
    write(tmp_path, [DVN._replace(backbone="resnet34", negative="bim")], scores=AUROC_75)
    rows, markdown, _ = rendered(tmp_path, "dvn_table3")
    assert (rows[3]["DenseNet-100: BIM"], rows[3]["ResNet-34: BIM"]) == ("not run", "75.00")
    assert "only correctly classified images" in markdown


def test_a_miscopied_number_is_marked_whether_or_not_it_was_run(tmp_path):
    suf = Cell("cifar10", "densenet100", "deepfool", "mahalanobis", "adversarial")
    rows, markdown, latex = rendered(write(tmp_path, [suf], scores=AUROC_75), "dvn_table3")
    entries = [rows[2][f"DenseNet-100: {name}"] for name in ("DeepFool", "CW", "BIM")]
    assert entries == ["75.00 [a]", "not run [b]", "not run"]
    for text in (rows[2]["Notes"], markdown, latex):
        assert "87.95 where Lee et al. give 83.42" in text
    rows = rendered(tmp_path, "dvn_table2")[0]
    marked = [(i, name) for i, row in enumerate(rows) for name in row if row[name].endswith("[a]")]
    assert marked == [(10, "Validation on adversarial samples: TNR at 95% TPR")]


def test_table_1_shows_the_difference_from_cross_entropy(tmp_path):
    write(tmp_path, [Cell("cifar10", "vgg13", "", "cross_entropy", "")], accuracy=90)
    write(tmp_path, [Cell("cifar10", "vgg13", "", "dirichlet", "")], accuracy=89.5)
    assert rendered(tmp_path, "dirichlet_table1")[0][0]["Dirichlet: VGG13"] == "89.5 (-0.5)"


def test_the_readings_stand_between_the_print_and_their_best(tmp_path):
    ratio = DVN._replace(method="dvn_reading_ratio")
    write(tmp_path, [DVN, ratio._replace(negative="bim")], scores=AUROC_75)
    write(tmp_path, [ratio], scores=([1], [0]), counts={"svhn/test": 10_000})
    write(tmp_path, [DVN._replace(negative="bim")], scores=([0], [1]))
    (printed, *_, best), markdown, _ = rendered(tmp_path, "dvn_readings")
    columns = [f"AUROC: {name}" for name in ("SVHN", "BIM", "CW")]
    both = "99.00 (Table 2, validation on OOD samples) / 98.10 (Table 2, validation on adversarial"
    assert [printed[name] for name in columns] == [f"{both} samples)", "99.82", "96.38"]
    assert [best[name].split(" [")[0] for name in columns] == ["100.00", "75.00", "not run"]
    assert "Partial set" in best["Notes"]
    assert "as percentages but for bits per dimension" in markdown


def test_a_verifiers_held_out_figures_are_means_over_the_seeds(tmp_path):
    write(tmp_path, [DVN], 0, verifier_record={"held_out": {"bits_per_dimension": 3}})
    held_out = {"bits_per_dimension": 4, "label_accuracy": 20}
    write(tmp_path, [DVN], 1, verifier_record={"held_out": held_out})
    row = rendered(tmp_path, "dvn_readings")[0][1]
    assert row["The verifier, on held-out images: Bits per dimension"] == "3.50"
    assert row["The verifier, on held-out images: Label found by the score"] == "not run"


def test_a_metric_or_a_detectors_own_figure_comes_before_its_verifiers():
    held_out = {"auroc": 1, "clean_accepted": 1, "label_accuracy": 20}
    result = gather([measurement(DVN, scores=AUROC_75, verifier_record={"held_out": held_out})])
    assert [result[DVN].number(name) for name in held_out] == [75, 95, 20]
    plain = DVN._replace(method="msp")
    assert gather([measurement(plain)])[plain].number("accuracy") is None


@pytest.mark.parametrize(
    ("method", "shown"), [("dvn", []), ("dvn_reading_ratio", ["dvn_readings"])]
)
def test_the_page_shows_an_extra_table_only_for_a_measurement_of_its_own(method, shown):
    measured = gather([measurement(DVN._replace(method=method))])
    tables = tables_worth_showing(Results(Run(preset="test", toy_data=False), measured))
    assert [table.name for table in tables if table.extra] == shown


def test_stand_ins_and_partial_sets_are_marked_in_every_format(tmp_path):
    write(tmp_path, [DVN], scores=([1, 3] * 50, [0, 2] * 50), counts={"svhn/test": 10_000})
    stand_in = DVN._replace(negative="tinyimagenet_rebuilt")
    write(tmp_path, [stand_in], scores=AUROC_75, settings={"samples": 5})
    rows, markdown, latex = rendered(tmp_path, "dvn_table2")
    assert "75.0 [b,*]" in rows[1]["Validation on OOD samples: AUROC"]
    assert rows[0]["Notes"] == "[a] Partial set: 10,000 of the 26,032 test images of SVHN."
    assert rows[1]["Notes"].startswith("[b] Stand-in set")
    for text in ("75.0<sup>a</sup>", "<sup>a</sup> Partial set", "<sup>b</sup> Stand-in set"):
        assert text in markdown
    for text in (
        r"75.0\raisebox{0.6ex}{\scriptsize b,*}",
        " a}Partial set",
        " b}Stand-in",
        " *}Indic",
    ):
        assert text in latex


@pytest.mark.parametrize("name", TABLES)
def test_a_toy_table_is_full_and_well_formed(name):
    cells = as_toys(TABLES[name].cells)
    results = Results(Run(preset="demo", toy_data=True), gather([measurement(c) for c in cells]))
    grid = fill(TABLES[name], results)
    markdown = as_markdown(grid)
    assert "Toy results" in markdown
    assert not re.search("not run|CIFAR|SVHN|CUB", markdown)
    assert len({tuple(row) for row in grid.rows}) == len(grid.rows)

    columns = len(grid.headings)
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {columns + 1}
    assert_well_formed(as_latex(grid))


def test_toy_sets_that_coincide_appear_once(tmp_path):
    write(tmp_path, as_toys(TABLES["dvn_table4"].cells + TABLES["dirichlet_table1"].cells))
    assert list(rendered(tmp_path, "dvn_table4")[0][0]) == ["Method", "Digits", "Notes"]
    (row,) = rendered(tmp_path, "dirichlet_table1")[0]
    assert "-" not in row.values()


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
    assert r"\textbf{100.00} {\scriptsize $\pm$ 0.00}" in latex
    assert all("standard deviation over 2 seeds" in text for text in (markdown, latex))
    means = [row["DenseNet-100: Mean"] for row in rows[:4]]
    assert means == ["-", "75.00", "-", "66.67"]


def test_entries_of_unlike_seeds_each_give_their_number(tmp_path):
    cell = DVN._replace(backbone="resnet34")
    for seed in range(3):
        write(tmp_path, [cell], seed, scores=AUROC_75)
    write(tmp_path, [cell._replace(method="dvn_label_encoder")], scores=AUROC_75)
    markdown = rendered(tmp_path, "dvn_table7")[1]
    assert "**75.0** ± 0.0 (3 seeds) |" in markdown
    assert "**75.0** |" in markdown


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
    ours = r"100.0 {\scriptsize {[}100.0, 100.0]}\raisebox{0.6ex}{\scriptsize \dag}"
    published = ("96.4", "99.0", "95.1", "95.2", "98.1")
    assert all(f"{ours} & {value}" in latex for value in published)
    assert "left out: 89." in latex
    assert_well_formed(latex)


@pytest.mark.parametrize("name", sorted({number.artefact for number in published()}))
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
