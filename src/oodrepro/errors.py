"""Errors that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """Bad input or settings. The message names the cause and the mend; no traceback is shown."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The complaint about a mistyped name, with the nearest right one."""
    names = sorted(known)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    mend = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return f"Unknown {kind} '{name}'. {mend}"
