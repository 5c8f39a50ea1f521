"""A reproducibility benchmark for Deep Verifier Networks and the variational Dirichlet method."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oodrepro.core.errors import UserError
    from oodrepro.guard.calibrate import calibrate
    from oodrepro.guard.drift import drift
    from oodrepro.guard.evaluate import evaluate
    from oodrepro.guard.export import export
    from oodrepro.guard.fit import fit
    from oodrepro.guard.info import info
    from oodrepro.guard.load_results import load_results
    from oodrepro.guard.verifier import Verifier
    from oodrepro.guard.verify import verify

__all__ = [
    "UserError",
    "Verifier",
    "calibrate",
    "drift",
    "evaluate",
    "export",
    "fit",
    "info",
    "load_results",
    "verify",
]

_HOMES = {"UserError": "core.errors", "Verifier": "guard.verifier"}


def __getattr__(name: str) -> Any:
    """Imports on first use, since torch takes seconds and most commands need none of it."""
    if name not in __all__:
        raise AttributeError(f"module 'oodrepro' has no attribute '{name}'")
    return getattr(import_module(f"oodrepro.{_HOMES.get(name, f'guard.{name}')}"), name)
