"""An exported file ends with its own SHA-256, as its last entry of metadata."""

import hashlib
import json
from pathlib import Path
from typing import Any

import onnx

from oodrepro.core.errors import UserError

# The digits, and the quote that closes them as JSON.
_END = 65


def _sum(start: bytes) -> bytes:
    return hashlib.sha256(start).hexdigest().encode() + b'"'


def sealed(graph: bytes) -> bytes:
    """Protocol buffers that follow one another are read as one."""
    blank = onnx.StringStringEntryProto(key="sha256", value=json.dumps("0" * 64))
    start = graph + onnx.ModelProto(metadata_props=[blank]).SerializeToString()[:-_END]
    return bytes(start + _sum(start))


def metadata_in(path: Path) -> dict[str, Any]:
    contents = path.read_bytes()
    if contents[-_END:] != _sum(contents[:-_END]):
        raise UserError(f"{path} is damaged, or has no checksum. Copy or export it anew.")
    return {e.key: json.loads(e.value) for e in onnx.load_from_string(contents).metadata_props}
