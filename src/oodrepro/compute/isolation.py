"""Our work and our caller's global state, kept apart in both directions."""

import os
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch


@contextmanager
def _without_tf32() -> Iterator[None]:
    """TensorFloat-32 would decide on a GPU whether an image on the boundary is misclassified."""
    try:
        owner, flag, off = torch.backends.cudnn, "allow_tf32", False
        before = getattr(owner, flag)
    except RuntimeError:
        # torch refuses the older flag to a program that has used the newer one.
        owner, flag, off = torch.backends.cudnn.conv, "fp32_precision", "ieee"  # type: ignore[assignment,attr-defined]
        before = getattr(owner, flag)
    if before != off:
        setattr(owner, flag, off)
    try:
        yield
    finally:
        if before != off:
            setattr(owner, flag, before)


class _ProcessSettings:
    """Threads share these, so the first to come in sets them and the last to go restores them."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()
        self._has_worked = False

    def after_fork(self) -> None:
        """A child inherits none of its parent's threads, and torch would wait for them forever."""
        self._lock = threading.Lock()
        if self._has_worked:
            torch.set_num_threads(1)

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                # Loading a user's code puts its folder on the path.
                self._undo.callback(sys.path.__setitem__, slice(None), list(sys.path))
                self._undo.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(torch.float32)
                if torch.cuda.is_available():
                    self._undo.enter_context(_without_tf32())
            self._users, self._has_worked = self._users + 1, True

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


_PROCESS_SETTINGS = _ProcessSettings()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_PROCESS_SETTINGS.after_fork)


@contextmanager
def isolated(*, draws: bool = True) -> Iterator[None]:
    """Work under torch's defaults, and leave the caller's state as it was. Also a decorator.

    Work that `draws` no random numbers must say so: restoring would rewind other threads' too.
    A GPU's random numbers are left to `kept_random_state`, which knows the device.
    """
    with ExitStack() as stack:
        stack.enter_context(_PROCESS_SETTINGS)
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        if draws:
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            stack.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
            stack.callback(random.setstate, random.getstate())
        yield
