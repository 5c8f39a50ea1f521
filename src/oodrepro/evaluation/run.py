"""`run.json`: the little that rendering needs to know beyond the measurements."""

from pathlib import Path

from pydantic import Field, NonNegativeFloat

from oodrepro.config.settings import Settings
from oodrepro.core.errors import UserError
from oodrepro.core.provenance import OWN, Record
from oodrepro.core.storage import DamagedFileError, decode_header, encode_header, write_text

# The folder in which an evaluation leaves its detectors.
VERIFIERS = "verifiers"
# It gives no figure from fewer images.
FEWEST_FOR_A_FIGURE = 20
RATES = (0.9, 0.95, 0.99)


class Run(Record):
    preset: str
    toy_data: bool
    tolerance: NonNegativeFloat = Settings().tolerance
    # Why a set, or "<set> captions", could not be had.
    unavailable: dict[str, str] = Field(default_factory=dict)
    # Of an evaluation, by method: the time to score an image, why it did not run, or has no file.
    milliseconds: dict[str, float] = Field(default_factory=dict)
    left_out: dict[str, str] = Field(default_factory=dict)
    unsaved: dict[str, str] = Field(default_factory=dict)
    # By method, rate and negative: the percentage of those images that its verifier would accept.
    passing: dict[str, dict[float, dict[str, float]]] = Field(default_factory=dict)
    # By negative: how many images it has, if they are too few for a figure.
    too_few: dict[str, int] = Field(default_factory=dict)
    # By set: its group on the leaderboard.
    groups: dict[str, str] = Field(default_factory=dict)
    # A key for the model, the images and the attacks, which all of its methods share.
    basis: str = ""
    # By section of the setting `own`, and by name: what the user wants a table to print.
    titles: dict[str, dict[str, str]] = Field(default_factory=dict)

    def title(self, section: str, name: str) -> str:
        return self.titles.get(section, {}).get(name, "")

    @property
    def concerns_papers(self) -> bool:
        """Whether this is the benchmark, and not `oodrepro evaluate`."""
        return self.preset != OWN


def is_evaluation(root: Path) -> bool:
    """Whether `oodrepro evaluate` wrote this folder, in this release or an earlier one."""
    path = root / "run.json"
    try:
        stored = decode_header(path.read_bytes(), path, "run") if path.is_file() else {}
        # With no defaults, so that another program's `run.json` never passes for ours.
        return not Run.model_validate(stored).concerns_papers
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        return False


def load_run(root: Path, *, toy_data: bool) -> Run:
    """The folder's `run.json`. `toy_data` and the folder's name serve where it is silent."""
    path = root / "run.json"
    defaults = {"preset": root.resolve().name, "toy_data": toy_data}
    try:
        stored = decode_header(path.read_bytes(), path, "run") if path.exists() else {}
        return Run.model_validate(defaults | stored)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedFileError(path, str(error).partition("\n")[0]) from error


def save_run(root: Path, run: Run) -> None:
    fields = run.model_dump(exclude_defaults=True) | {"tolerance": run.tolerance}
    write_text(root / "run.json", encode_header("run", fields) + "\n")
