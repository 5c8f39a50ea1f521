"""A reproducibility benchmark for Deep Verifier Networks and the variational Dirichlet method."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oodrepro.errors import UserError
    from oodrepro.own.evaluate import evaluate
    from oodrepro.own.fit import fit
    from oodrepro.own.verifier import Verifier
    from oodrepro.own.verify import verify

__all__ = ["UserError", "Verifier", "evaluate", "fit", "verify"]

_HOMES = {"UserError": "errors", "Verifier": "own.verifier"}


def __getattr__(name: str) -> Any:
    """Imports on first use, since torch takes seconds and most commands need none of it."""
    if name not in __all__:
        raise AttributeError(f"module 'oodrepro' has no attribute '{name}'")
    return getattr(import_module(f"oodrepro.{_HOMES.get(name, f'own.{name}')}"), name)
