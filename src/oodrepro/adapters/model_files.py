"""A model's file, from `torch.export.save` or `torch.jit.save`, read onto the CPU."""

import io
import json
import re
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from oodrepro.core.addresses import failure
from oodrepro.core.errors import UserError

_GPU = re.compile(rb'"type":\s*"(cuda|mps|xpu)"')


def _cpu_for_devices(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "cpu", "index": None} if fields.keys() == {"type", "index"} else fields


def _rewritten_for_cpu(archive: zipfile.ZipFile) -> io.BytesIO:
    """`torch.export.load` has no `map_location`, and needs the GPU that a file was saved on."""
    rewritten = io.BytesIO()
    with zipfile.ZipFile(rewritten, "w") as copy:
        for name in archive.namelist():
            contents = archive.read(name)
            if name.endswith(".json"):
                contents = json.dumps(json.loads(contents, object_hook=_cpu_for_devices)).encode()
            elif contents.startswith(b"PK\3\4") and zipfile.is_zipfile(io.BytesIO(contents)):
                saved = io.BytesIO()
                torch.save(torch.load(io.BytesIO(contents), "cpu", weights_only=False), saved)
                contents = saved.getvalue()
            copy.writestr(name, contents)
    rewritten.seek(0)
    return rewritten


def _loaded(path: Path, archive: zipfile.ZipFile) -> ExportedProgram | nn.Module | None:
    names = archive.namelist()
    with path.open("rb") as file:
        if any(name.endswith("/constants.pkl") for name in names):
            script: nn.Module = torch.jit.load(file, "cpu")
            return script
        if not (graphs := [name for name in names if name.endswith(".json")]):
            return None
        if any(b"transformers.modeling_outputs" in archive.read(name) for name in graphs):
            # This tells torch of the classes that such a model returns.
            import_module("transformers.modeling_outputs")
        on_gpu = any(_GPU.search(archive.read(name)) for name in graphs)
        return torch.export.load(_rewritten_for_cpu(archive) if on_gpu else file)


def load_model_file(path: Path) -> ExportedProgram | nn.Module:
    model = None
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                model = _loaded(path, archive)
    except Exception as error:
        what = f"torch {torch.__version__} cannot load {path}. Export it anew with this version"
        raise failure(what, error) from error
    if model is None:
        raise UserError(
            f"{path} is not a whole torch.export or TorchScript file. "
            "Save the model with torch.export.save, or give module:function."
        )
    return model
