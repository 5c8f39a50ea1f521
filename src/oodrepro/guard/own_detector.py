"""A method as `fit` and `evaluate` take it: one of ours by name, or a user's class."""

import ast
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

from oodrepro.adapters.hub.encoder import pinned
from oodrepro.config.own import OwnDetectorSettings
from oodrepro.config.pretrained_verifier import GUARD_BOUNDS, ONE_CLASS
from oodrepro.config.settings import Settings
from oodrepro.config.specs import MethodSpec
from oodrepro.core.cells import Cell
from oodrepro.core.errors import UserError, unknown
from oodrepro.detectors.plugin import load_plain
from oodrepro.guard.sizing import IMAGES
from oodrepro.methods.library import ADDRESS, LIBRARY, SEARCHED, method_name
from oodrepro.methods.method import Method, Need
from oodrepro.methods.records import EVALUATED, FITTABLE, METHODS, method_of
from oodrepro.methods.specs import method_spec

# A method's name, `file.py:Class`, `module:Class`, or the class itself.
MethodSource = str | type


class Choice(NamedTuple):
    record: Method
    # Of a user's class.
    address: str | None = None
    settings: Mapping[str, Any] = MappingProxyType({})

    def spec(self, seed: int, settings: Settings, *, one_class: bool = False) -> MethodSpec:
        spec = method_spec(self.record.name, IMAGES, seed, with_detectors(settings, [self]))
        own = {"bounds": dict(GUARD_BOUNDS)} if spec.encoder else {}
        changes = {"weights": ONE_CLASS} if one_class else own
        return spec.model_copy(update={"settings": spec.settings | changes})

    @property
    def is_tuned(self) -> bool:
        return "adversarial" in self.record.validations

    def named_by_settings(self) -> "Choice":
        """So that it can stand beside the same class under other settings."""
        given = ", ".join(f"{key}={value}" for key, value in self.settings.items())
        if not given:
            return self
        name = "_".join(re.findall(r"[\w.-]+", f"{self.record.name} {given}"))[:100]
        return self._replace(
            record=replace(self.record, name=name, title=f"{self.record.title}, {given}")
        )


def with_pinned_encoder(spec: MethodSpec) -> MethodSpec:
    address = {"encoder": pinned(spec.encoder)} if spec.encoder else {}
    return spec.model_copy(update={"settings": spec.settings | address})


def _with_settings(source: str) -> tuple[str, dict[str, Any]]:
    """`module:Class(name=value)`, whose values are only read, and never run."""
    place, colon, call = source.rpartition(":")
    if "(" not in call:
        return source, {}
    try:
        match ast.parse(call, mode="eval").body:
            case ast.Call(ast.Name(name), [], keywords):
                return place + colon + name, {
                    str(k.arg): ast.literal_eval(k.value) for k in keywords
                }
    except (SyntaxError, ValueError):
        pass
    raise UserError(f"Cannot read {call}. Write its settings as in GEN(gamma=0.1, M=10).")


def address_of(source: MethodSource) -> str:
    if isinstance(source, str):
        return _with_settings(ADDRESS + LIBRARY[source] if source in LIBRARY else source)[0]
    if getattr(source, "__module__", "").startswith(ADDRESS[:-1]):
        return ADDRESS + source.__name__
    if not isinstance(source, type):
        raise UserError(
            "Give a detector as file.py:Class, as module:Class, or as the class itself."
        )
    if getattr(sys.modules.get(source.__module__), source.__name__, None) is not source:
        raise UserError(f"Define {source.__name__} at the top level of its module.")
    return f"{source.__module__}:{source.__name__}"


def choose_method(source: MethodSource, known: Sequence[str]) -> Choice:
    """A user's detector goes by the name of its class, and is tuned if it has `tune`."""
    if not isinstance(source, str | type):
        raise UserError("Give a method as its name, as file.py:Class, or as the class itself.")
    if isinstance(source, str) and ":" not in source and source not in LIBRARY:
        if source in METHODS and source not in known:
            fitted = ", though `fit` takes it" * (source in FITTABLE)
            raise UserError(
                f"{source} is a method of the benchmark, and cannot run here{fitted}. "
                f"Choose from: {', '.join(sorted(EVALUATED))}."
            )
        if source not in known:
            raise UserError(unknown("method", source, known))
        return Choice(METHODS[source])
    address = address_of(source)
    name, plain = address.rpartition(":")[2], load_plain(address)
    if isinstance(plain, type) and not hasattr(plain, "score"):
        raise UserError(f"{address} is not a detector. Give it a method score(images).")
    is_of_library = address.startswith(ADDRESS)
    if (name := method_name(name) if is_of_library else name) in METHODS:
        raise UserError(f"'{name}' is already a method. Give your class another name.")
    settings = _with_settings(source)[1] if isinstance(source, str) else {}
    is_tuned = hasattr(plain, "tune") or bool(SEARCHED.get(address, {}).keys() - settings.keys())
    record = replace(
        method_of(Cell("", "", "", name, "")),
        needs={Need.LOGITS, Need.STAGES, *[Need.HEAD] * is_of_library},
        validations=("adversarial" if is_tuned else "none",),
    )
    return Choice(record, address, settings)


def with_detectors(settings: Settings, choices: Iterable[Choice]) -> Settings:
    added = {
        c.record.name: OwnDetectorSettings(code=c.address, settings=dict(c.settings))
        for c in choices
        if c.address
    }
    own = settings.own.model_copy(update={"detectors": added})
    return settings.model_copy(update={"own": own})
