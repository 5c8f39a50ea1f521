import json
import shlex
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
from typer.main import get_command

from oodrepro.cli.main import app, main
from oodrepro.evaluation.metrics import detection_metrics
from oodrepro.papers.registry import ARTEFACTS
from oodrepro.report.galleries import GALLERIES, Gallery, save_galleries
from synthetic import write

COMMANDS = get_command(app).commands
_LISTING_MODULES = """
import atexit, sys
from oodrepro.cli.main import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


def in_a_process(*arguments):
    """The command's output, and the modules that it imported."""
    command = [sys.executable, "-c", _LISTING_MODULES, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, set(done.stderr.split())


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run in a folder with `id.npy` and `ood.txt`. Gives the exit code or message, and stdout."""
    monkeypatch.chdir(tmp_path)
    np.save("id.npy", [1.0, 3.0])
    (tmp_path / "ood.txt").write_text("0\n2\n")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["oodrepro", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().out

    return run


def test_metrics_as_json(run):
    code, output = run("metrics", "id.npy", "ood.txt", "--json")
    assert code == 0
    assert json.loads(output) == pytest.approx(detection_metrics([1, 3], [0, 2]))


def test_metrics_as_text(run):
    lines = [line.split() for line in run("metrics", "id.npy", "ood.txt")[1].splitlines()]
    assert ["auroc", "75.00"] in lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("metrics", "id.npy", "gone.txt"), "Error: gone.txt: No such file"),
        (("metrics", ".", "ood.txt"), "Error: .: "),
        (("audit", "id.npy"), "Error: id.npy is not UTF-8 text"),
        (("report", "gone"), "Error: gone holds no measurements"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, message):
    complaint, output = run(*arguments)
    assert complaint.startswith(message)
    assert "\n" not in complaint
    assert output == ""


def test_report_on_a_folder_of_presets_leaves_a_users_own_index_alone(run, tmp_path):
    write(tmp_path / "mine", ARTEFACTS["dvn_table5"].cells)
    (tmp_path / "index.html").write_text("My site")
    assert "index.html was not written by oodrepro" in run("report", ".")[0]
    assert (tmp_path / "index.html").read_text() == "My site"


def test_audit(run, tmp_path):
    lines = ["method,metric,value", "a,auroc,80.5", "a,tnr_at_tpr95,90", "b,auroc,90"]
    (tmp_path / "numbers.csv").write_text("\n".join([*lines, "b,tnr_at_tpr95,90"]))
    (flag,) = json.loads(run("audit", "numbers.csv", "--json")[1])
    assert (flag["paper"], flag["method"], flag["bound"]) == ("", "a", "AUROC >= 0.95 TNR")
    assert "1 of 2 rows are inconsistent" in run("audit", "numbers.csv")[1]
    assert run("audit", "numbers.csv", "--json", "--rounding", "3") == (0, "[]\n")


def test_audit_names_what_it_could_not_check(run, tmp_path):
    lines = ["method,metric,value", "ours,auroc,80.5", "our,tnr_at_tpr95,90", "ours,seconds,9"]
    (tmp_path / "numbers.csv").write_text("\n".join(lines))
    assert run("audit", "numbers.csv")[1].splitlines()[:3] == [
        "Not checked, line 2: ours has only auroc",
        "Not checked, line 3: our has only tnr_at_tpr95",
        "Not checked, line 4: ours has the unknown metric 'seconds'",
    ]
    assert run("audit", "numbers.csv", "--json") == (0, "[]\n")


def test_version(run):
    assert run("--version") == (0, f"oodrepro {version('oodrepro')}\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_ends_with_an_example_that_the_command_accepts(run, name):
    *_, heading, example = run(name, "--help")[1].splitlines()
    program, command, *arguments = shlex.split(example)
    assert (heading.strip(), program, command) == ("Example:", "oodrepro", name)
    assert not COMMANDS[name].make_context(name, arguments).args


def test_help_imports_no_heavy_library():
    output, modules = in_a_process("--help")
    assert "metrics" in output
    assert "typer" in modules
    assert not {"numpy", "pydantic", "matplotlib", "torch"} & modules


@pytest.mark.slow
def test_report_renders_everything_without_torch(tmp_path):
    write(tmp_path, ARTEFACTS["dvn_table5"].cells)
    strips = {"A row": np.zeros((1, 32, 32, 3), np.uint8)}
    save_galleries(tmp_path / GALLERIES, [Gallery("A gallery", "", strips)])
    output, modules = in_a_process("report", tmp_path, "--no-pictures")
    assert "A gallery" not in (tmp_path / "report.html").read_text()
    expected = {"metrics.csv", "comparison.csv", "claims.csv", "models.csv", "attacks.csv"}
    expected |= {*ARTEFACTS["dvn_table5"].files, "tables/leaderboard.csv"}
    assert not any((tmp_path / path).exists() for path in ARTEFACTS["dvn_table8"].files)
    assert all((tmp_path / path).stat().st_size for path in expected)
    assert "Of 866 published numbers" in output
    assert "matplotlib" in modules
    assert "torch" not in modules
