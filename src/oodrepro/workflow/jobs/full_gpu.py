"""Which setting to lower when a job finds no room on the GPU."""

from oodrepro.config import lee
from oodrepro.config.attacks import CarliniWagner
from oodrepro.config.specs import AttackSpec, Spec, TrainingSpec
from oodrepro.methods.networks import NETWORKS


def _batch_setting(spec: Spec) -> tuple[str, int] | None:
    """The section and the size of a batch that shapes the result, and so is never halved for us."""
    if isinstance(spec, TrainingSpec):
        return NETWORKS[spec.name].recipe_setting(spec.backbone), spec.recipe.batch_size
    if isinstance(spec, AttackSpec) and "batch_size" in spec.settings:
        return f"attacks.{spec.name}", spec.settings["batch_size"]
    return None


def advice(spec: Spec) -> str:
    advice = (
        "The GPU ran out of memory. Close other programs on it, or set gpu_jobs=1, and run again; "
        "finished work is kept."
    )
    if not (setting := _batch_setting(spec)):
        return advice
    section, size = setting
    outer, inner = section.split(".")
    lower, effect = max(2, size // 2), "changes the results"
    if isinstance(spec, AttackSpec) and lee.is_followed(spec.settings):
        # The setting's default would leave their attack, and its batch, in place.
        lower, effect = CarliniWagner().batch_size // 2, "replaces Lee et al.'s CW by torchattacks'"
    return (
        f"{advice} If that is not enough, lower {section}.batch_size from {size}, which "
        f'{effect}: --config "{outer}={{{inner}: {{batch_size: {lower}}}}}"'
    )
