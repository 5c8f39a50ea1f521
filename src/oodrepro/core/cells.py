"""The unit of the benchmark: one method, on one classifier, against one set of negatives."""

from typing import NamedTuple

# The side of every image that a classifier of the benchmark reads.
BENCHMARK_SIDE = 32

ATTACKS = ("fgsm", "bim", "deepfool", "cw")
# Suffixes of an attack's name that test the same negatives with other positives.
ALL_POSITIVES = "_all_positives"
NOISY_TWINS = "_noisy_twins"
# The suffix of an attack whose images are rounded as a saved file's would be.
EIGHT_BIT = "_8bit"
# An attack on the classifier and the verifier together, so each verifier has its own images.
ADAPTIVE = "adaptive_pgd"
# The same with restarts, by its budget.
BUDGETS = {f"{ADAPTIVE}_{levels}": levels / 255 for levels in (1, 2, 4, 8)}
# No negatives at all: changed test images that the classifier still gets right.
HARMLESS = ("harmless_jpeg", "harmless_resize", "harmless_brightness")
# The clean test images that the classifier gets wrong.
MISTAKES = "mistakes"

# A validation that goes on with the name of a set.
ON = "on_"

CAPTIONER = "show_attend_tell"
# The control of caption verification: test images, each with another image's caption.
MISMATCHED_CAPTIONS = "mismatched_captions"
# The control of a diagnostic that treats negatives otherwise: the positives themselves.
TEST_IMAGES = "test_images"


def trained_by(backbone: str, loss: str) -> str:
    """A user's loss makes a classifier of its own, which cells name in place of the backbone."""
    return f"{backbone}+{loss}"


def architecture_of(backbone: str) -> str:
    return backbone.partition("+")[0]


def loss_of(backbone: str) -> str:
    """Empty unless it is a user's."""
    return backbone.partition("+")[2]


def without_positives(negative: str) -> str:
    return negative.removesuffix(ALL_POSITIVES).removesuffix(NOISY_TWINS)


def attack_of(negative: str | None) -> str | None:
    """The adversarial set that these negatives come from, if any."""
    name = without_positives(negative or "").removesuffix(EIGHT_BIT)
    return name if name in ATTACKS else None


def is_adaptive(negative: str) -> bool:
    return negative == ADAPTIVE or negative in BUDGETS


def is_noise(negative: str) -> bool:
    return negative.endswith("_noise")


def is_image_set(negative: str) -> bool:
    """Whether these negatives are read from files, and not made with the classifier."""
    made = negative in ("", MISTAKES, MISMATCHED_CAPTIONS, TEST_IMAGES, *HARMLESS)
    return not (made or is_adaptive(negative) or attack_of(negative))


def cap_of(negative: str) -> str:
    """The setting by which a costly method limits these negatives. Empty if none does."""
    if is_image_set(negative):
        return "tested"
    return "changed" if attack_of(negative) or negative in HARMLESS else ""


def image_sets_first(negatives: set[str]) -> list[str]:
    return sorted(negatives, key=lambda name: (not is_image_set(name), name))


class Cell(NamedTuple):
    """The first five columns of `metrics.csv`.

    `validation` names what tuned the method: `ood` (the validation images of the same
    negatives), `adversarial` (FGSM examples), `on_<set>` (a set that is not tested) or `none`.
    A cell with an empty `negative` and `validation` stands for the accuracy of its classifier.
    """

    in_dist: str
    backbone: str
    negative: str
    method: str
    validation: str

    def tuned_on(self) -> str | None:
        """The negatives whose validation images tune the method."""
        usual = {"ood": self.negative, "adversarial": "fgsm"}
        return self.tuning_set() or usual.get(self.validation)

    def tuning_set(self) -> str:
        """The set that only tunes the method, if there is one."""
        return self.validation.removeprefix(ON) if self.validation.startswith(ON) else ""

    def image_sets(self) -> list[str]:
        """Those that are read from files."""
        return list(filter(is_image_set, (self.in_dist, self.negative, self.tuning_set())))

    def attacks(self) -> set[str]:
        """The adversarial sets that this cell is tested or tuned on."""
        return set(filter(None, map(attack_of, (self.negative, self.tuned_on()))))
