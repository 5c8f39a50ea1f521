"""What users can name and call, as plain data."""

import dataclasses
import inspect
from typing import get_args, get_type_hints

import typer

import oodrepro
from oodrepro.measurements import load_measurements
from past import internals


def _parameters(function):
    """Each with its position, if it has one."""
    return {
        p.name: {
            "position": None if p.kind is p.KEYWORD_ONLY else position,
            "required": p.default is p.empty,
        }
        for position, p in enumerate(inspect.signature(function).parameters.values())
    }


def _result(function):
    """The class that a function returns, alone or in a list."""
    returned = get_type_hints(function)["return"]
    return (get_args(returned) or [returned])[0]


def _commands():
    main = typer.main.get_command(internals.app)
    return {
        name: {
            flag if flag.startswith("-") else f"argument {position}": {"required": p.required}
            for position, p in enumerate(command.params)
            for flag in (*p.opts, *p.secondary_opts)
        }
        for name, command in {"oodrepro": main, **main.commands}.items()
    }


def _dotted(tree, prefix=""):
    for key, value in tree.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")


def signatures():
    """The parameters of each function and each command."""
    functions = (oodrepro.fit, oodrepro.verify, oodrepro.evaluate, load_measurements)
    python = {function.__name__: function for function in functions}
    python |= {"Verifier": oodrepro.Verifier, "Verifier.check": oodrepro.Verifier.check}
    commands = {f"command {name}": flags for name, flags in _commands().items()}
    return {name: _parameters(function) for name, function in python.items()} | commands


def names():
    measurement = _result(load_measurements)
    parts = get_type_hints(measurement)
    detection = get_args(parts["detection"])[0]

    def fields(kind):
        return [field.name for field in dataclasses.fields(kind)]

    return {
        "oodrepro": [name for name in oodrepro.__all__ if hasattr(oodrepro, name)],
        "Verifier": [name for name in dir(oodrepro.Verifier) if not name.startswith("_")],
        "result of check": fields(_result(oodrepro.Verifier.check)),
        "result of verify": list(_result(oodrepro.verify)._fields),
        "measurement": fields(measurement),
        "measurement.description": list(parts["description"].model_fields),
        "measurement.detection": fields(detection),
        "targets": internals.targets(),
        "methods": internals.methods(),
        "presets": internals.presets(),
        "settings": list(_dotted(internals.default_settings())),
    }
