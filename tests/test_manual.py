"""The manual's links, commands and settings, checked against the product."""

import copy
import inspect
import re
import runpy
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
import yaml
from PIL import Image
from snakemake.cli import get_argument_parser, parse_config
from typer.main import get_command
from typer.testing import CliRunner

import manual
import own_files
from benchmarks import __main__ as benchmarks
from benchmarks import photographs, streaming
from oodrepro.cli.main import app
from oodrepro.config.base import Section
from oodrepro.config.pretrained_verifier import UNTRAINED
from oodrepro.config.settings import Settings
from oodrepro.core.installation import PROFILES
from oodrepro.evaluation.comparison import JUDGED, REPRODUCED
from oodrepro.evaluation.evidence import presets_in, real_presets
from oodrepro.guard import sizing
from oodrepro.measurements import measurement_path, measurement_paths
from oodrepro.papers.registry import ARTEFACTS
from oodrepro.report.summary import report_lines
from oodrepro.workflow.plan import Plan
from oodrepro.workflow.selection import seeds_of
from toys import REPOSITORY, settings

GUARD, RANKING, FINDINGS, RUNNING, REFERENCE = (
    f"docs/{name}.md" for name in ("guard", "ranking", "findings", "running", "reference")
)
# These pages' commands on a user's own files are run for real, in this order.
WALKED = [*manual.commands(GUARD), *manual.commands(RANKING)]
ON_OWN_FILES = ("fit", "verify", "calibrate", "evaluate", "export", "metrics", "audit")
ON_OWN_FILES += ("drift", "info", "rank")
TO_THE_LISTS = ["cd", "data/benchmark_imglist/cifar10"]
# `tests/workflow/test_installed.py` runs these, with the wheel.
IN_EXAMPLES = [["cd", "examples"], ["python", "make_inputs.py"], ["oodrepro", "run", "compare"]]


def prose(page):
    return manual.FENCE.sub("", manual.text(page))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", manual.PAGES)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https://)([^)]+)\)", prose(page))
    for link in links:
        file, _, anchor = link.partition("#")
        target = (REPOSITORY / page).parent / file if file else REPOSITORY / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    assert prose(page).count("](") == len(links) + prose(page).count("](https://")


def test_the_readme_leads_to_every_page():
    assert all(f"]({page})" in manual.text("README.md") for page in manual.PAGES[1:])


def test_no_file_mentions_a_page_that_is_gone():
    files = [*REPOSITORY.glob("*.*"), *REPOSITORY.glob("examples/*.*")]
    files += [*REPOSITORY.glob("src/**/*.*"), *REPOSITORY.glob("workflow/*/*.*")]
    found = (re.findall(rb"docs/\w+\.md", path.read_bytes()) for path in files if path.is_file())
    assert {page.decode() for pages in found for page in pages} <= set(manual.PAGES)


@pytest.mark.parametrize("key", Settings.model_fields)
def test_the_reference_explains_a_setting_or_links_to_its_fields(key):
    section = manual.text(REFERENCE).partition("## Settings")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", section, re.M))
    assert f"`{key}`" in first_cells
    if isinstance(default := getattr(Settings(), key), Section):
        file = Path(inspect.getfile(type(default))).name
        assert re.search(rf"`{key}`[^\]]*\]\([^)]*/config/{file}\)", first_cells)


def test_the_reference_names_every_target():
    page = manual.text(REFERENCE).partition("## Settings")[0]
    ranges = re.findall(r"`(\w+?)(\d)` to `\1(\d)`", page)
    named = {f"{name}{n}" for name, low, high in ranges for n in range(int(low), int(high) + 1)}
    assert named <= set(ARTEFACTS) <= named | set(re.findall(r"`(\w+)`", page))


def is_run(words):
    return words[0] == "snakemake" or words[:2] == ["oodrepro", "run"]


def planned(words, folder):
    """The command's plan in an empty folder, with its words read by Snakemake's own parser."""
    if words[0] == "oodrepro":
        command = get_command(app).commands["run"]
        given = command.make_context("run", words[2:]).params
        assert all((PROFILES / name).is_dir() for name in given["profile"] or ())
        words = ["snakemake", *(given["arguments"] or ())]
    arguments = get_argument_parser().parse_args(words[1:])
    config = yaml.safe_load(manual.text("config.yaml")) | parse_config(arguments.config)
    config |= {key: folder / config[key] for key in ("results_dir", "data_dir")}
    plan = Plan(settings(**config))
    targets = arguments.targets or ["all"]
    return plan.settings, [cell for target in targets for cell in plan.cells(target)]


def is_on_own_files(words):
    return words[0] == "oodrepro" and words[1] in ON_OWN_FILES


def is_script(words):
    return words[0] == "python" and words[1].startswith("examples/")


@pytest.mark.parametrize(
    "words",
    [
        pytest.param(words, id=" ".join(words)[:70])
        for page in manual.PAGES
        for words in manual.commands(page)
        if not ((is_on_own_files(words) or is_script(words)) and words in WALKED)
        if words not in [*IN_EXAMPLES, TO_THE_LISTS] and "results_dir=redo" not in words
    ],
)
def test_a_long_command_is_understood(words, tmp_path, monkeypatch):
    match words:
        case _ if is_run(words):
            assert planned(words, tmp_path)[1] or "offline=true" in words
        case ["oodrepro", "report", *rest]:
            given = get_command(app).commands["report"].make_context("report", rest).params
            assert presets_in(REPOSITORY / given["results"])
        case ["pip", "install", "."]:
            assert (REPOSITORY / "pyproject.toml").is_file()
        case ["pip", "install", what]:
            extras = tomllib.loads(manual.text("pyproject.toml"))["project"]
            assert what in {f".[{extra}]" for extra in extras["optional-dependencies"]}
        case ["make", *targets]:
            subprocess.run(["make", "--dry-run", *targets], cwd=REPOSITORY, check=True)
        case ["python", "-m", "benchmarks", *names]:
            monkeypatch.setattr(sys, "argv", words[2:])
            assert benchmarks._arguments().names == list(takewhile(str.isidentifier, names))
        case ["python", "-m", "benchmarks.two_cores"]:
            assert find_spec(words[2])
        case ["python", "-m", "benchmarks.streaming", *_]:
            monkeypatch.setattr(sys, "argv", words[2:])
            assert list(streaming._arguments().jobs) == words[words.index("--jobs") + 1 :]
        case ["python", "-m", "benchmarks.photographs", _, folder]:
            monkeypatch.setattr(sys, "argv", words[2:])
            assert photographs._arguments().tiles == Path(folder)
        case _:
            pytest.fail("Nothing checks this command.")


@pytest.mark.slow
def test_the_commands_to_redo_the_runs_measure_every_committed_cell(tmp_path):
    covered, results = set(), REPOSITORY / "results"
    for words in (each for each in manual.commands(RUNNING) if "results_dir=redo" in each):
        chosen, cells = planned(words, tmp_path)
        root = results / chosen.preset
        covered |= {measurement_path(root, c, s) for c in cells for s in seeds_of(c, chosen)}
    committed = {path for root in real_presets(results) for path in measurement_paths(root)}
    assert committed
    assert not committed - covered, f"Widen the commands in {RUNNING}."


def test_the_readme_shows_the_reports_counts():
    (block,) = manual.blocks("README.md", "console")
    assert block.splitlines()[2:] == report_lines(REPOSITORY / "results")[:-1]


def test_the_findings_count_the_reports_verdicts():
    numbers = pd.read_csv(REPOSITORY / "results/comparison.csv")
    judged, reproduced = numbers.verdict.isin(JUDGED), numbers.verdict == REPRODUCED
    columns = [numbers.verdict.notna(), judged, reproduced, numbers.firm, numbers.firm & reproduced]
    counts = pd.concat(columns, axis=1).groupby([numbers.paper, numbers.role]).sum()
    for row in (*counts.to_numpy(), counts.sum()):
        assert f"| {' | '.join(map(str, row))} |" in manual.text(FINDINGS)


def save_downloads():
    """CUB-200 and Flowers-102 in miniature. The digits 0 to 2 play the wanted birds."""
    digits, labels = own_files.digits("train", 90)
    others = iter(own_files.photographs(300))
    wanted = {1: 0, 47: 1, 14: 2}
    for species in range(1, 51):
        folder = Path(f"CUB_200_2011/images/{species:03}.Bird")
        folder.mkdir(parents=True)
        if species in wanted:
            images = digits[labels == wanted[species]]
        else:
            images = [next(others) for _ in range(3 * (20 < species < 31))]
        for number, image in enumerate(images, 1):
            name = f"American_Crow_{number:04}_25130" if species == 29 else f"{species}_{number}"
            Image.fromarray(image).save(folder / f"{name}.jpg", quality=95)
    Path("jpg").mkdir()
    for number in range(68 * 15):
        path = Path(f"jpg/image_{number:05}.jpg")
        Image.fromarray(next(others)).save(path) if number % 68 == 0 else path.touch()


def save_own_files():
    model = copy.deepcopy(own_files.trained_model())
    head, model[-1] = model[-1], torch.nn.Linear(20, 3)
    model[-1].load_state_dict({name: value[:3] for name, value in head.state_dict().items()})
    own_files.export(model, "classifier.pt2")
    new = [str(path.relative_to("new")) for path in Path("new").rglob("*.jpg")]
    pd.DataFrame({"image": new, "label": "goldfinch"}).to_csv("predictions.csv", index=False)
    (lists := Path(TO_THE_LISTS[1])).mkdir(parents=True)
    Path("data/images_classic").symlink_to(Path.cwd())
    others = ("cifar100", "tin", "mnist", "svhn", "texture", "places365")
    folders = {"train_cifar10": "train", "test_cifar10": "test"}
    for name, folder in (folders | {f"test_{name}": "other_birds" for name in others}).items():
        classes = sorted(path.name for path in Path("train").iterdir())
        labels = {label: index for index, label in enumerate(classes)}
        lines = (f"{p} {labels.get(p.parent.name, -1)}\n" for p in Path(folder).rglob("*.jpg"))
        (lists / f"{name}.txt").write_text("".join(lines))
    (scores := Path("scores/msp")).mkdir(parents=True)
    for index, name in enumerate(("cifar100", "tin", "cifar10")):
        (scores / f"{name}.txt").write_text(f"{index}\n2\n")
    Path("id_scores.txt").write_text("1\n3\n")
    Path("ood_scores.txt").write_text("0\n2\n")


def offline(code):
    """A tiny model stands for the hub's, whose loading `tests/models/test_hub.py` covers."""
    return re.sub(r"hf://[\w./-]+", "classifier.pt2", code)


@pytest.mark.slow
def test_the_guides_work_from_top_to_bottom(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sizing, "_MOST_EPOCHS", 4)
    for folder in ("examples", "src"):
        Path(folder).symlink_to(REPOSITORY / folder)
    save_downloads()

    def run_script(words):
        monkeypatch.setattr(sys, "argv", words[1:])
        runpy.run_path(words[1])

    lay_out, serve = filter(is_script, WALKED)
    run_script(lay_out)
    save_own_files()

    printed = ""
    for words in filter(is_on_own_files, WALKED):
        monkeypatch.chdir(tmp_path / (TO_THE_LISTS[1] if "test_tin.txt" in words else ""))
        chooses = "--method" in words or "--methods" in words
        encoder = ["--encoder", UNTRAINED] * (words[1] in ("fit", "evaluate") and not chooses)
        # The untrained encoder takes one writer's digits for one scene.
        encoder += ["--independent"] * (words[1] == "calibrate")
        done = CliRunner().invoke(app, [*map(offline, words[1:]), *encoder], catch_exceptions=False)
        has_drifted = words[1] == "drift" and "has drifted from" in done.output
        assert done.exit_code in (0, 4 * has_drifted), (words, done.output)
        assert "--out" not in words or Path(words[words.index("--out") + 1]).exists()
        printed += done.output
    monkeypatch.chdir(tmp_path)
    assert "Far OOD: test_mnist, test_places365" in Path(
        "openood/tables/leaderboard.md"
    ).read_text().replace("\\", "")
    for shown in ("AUROC (%)", "Recommended: ", "Accepted ", "Wrote small.onnx"):
        assert shown in printed
    assert set(re.findall(r"^  (\w+) +\d", manual.text(GUARD), re.M)) <= set(printed.split())
    run_script(serve)
    assert capsys.readouterr().out.count("\t") == 4

    # `tests/api/test_quirks.py` runs the export.
    names = {}
    for code in (*manual.blocks(GUARD, "python"), *manual.blocks(RANKING, "python")):
        if "torch.export" not in code:
            exec(offline(code), names)
    assert names["verdict"].label in ("albatross", "goldfinch", "indigo_bunting")
    assert "test_mnist" in capsys.readouterr().out
    model = SimpleNamespace(embed=lambda images: images)
    detector = names["NearestMean"](model)
    detector.fit([(torch.tensor([[0.0], [2.0], [10.0]]), torch.tensor([0, 0, 1]))])
    assert detector.score(torch.tensor([[4.0], [9.0]])).tolist() == [-3, -1]
