"""Judge 8-bit images with an exported guard, without torch: python serve.py guard.onnx *.jpg"""

import hashlib
import json
import os
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageOps


def load(path: str) -> onnxruntime.InferenceSession:
    """ONNX Runtime would run a damaged file, so this checks the SHA-256 with which it ends."""
    contents = memoryview(Path(path).read_bytes())
    if contents[-65:-1] != hashlib.sha256(contents[:-65]).hexdigest().encode():
        sys.exit(f"{path} is damaged, or has no checksum. Copy or export it anew.")
    del contents
    options = onnxruntime.SessionOptions()
    # By default, ONNX Runtime starts a thread for every CPU, even those this process may not use.
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) < os.cpu_count():
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
    return onnxruntime.InferenceSession(path, options)


guard = load(sys.argv[1])
about = {key: json.loads(text) for key, text in guard.get_modelmeta().custom_metadata_map.items()}


def resized(image: Image.Image, how: dict) -> Image.Image:
    width, height, size = how["width"], how["height"], how["first"]
    if size is None:
        return ImageOps.fit(image, (width, height), Image.Resampling[how["filter"]])
    if isinstance(size, int):
        size = [size * side // min(image.size) for side in image.size]
    elif how["keep"]:
        ratios = image.width / size[0], image.height / size[1]
        ratio = min(ratios) if how["keep"] == "cover" else max(ratios)
        size = [round(side / ratio) for side in image.size]
    spare = (size[0] - width) / 2, (size[1] - height) / 2
    left, top = (round(n) if n > 0 and how["rounding"] == "even" else int(n) for n in spare)
    canvas = Image.new("RGB", (width, height), tuple(how["fill"]))
    canvas.paste(image.resize(size, Image.Resampling[how["filter"]]), (-left, -top))
    return canvas


def check(path: str) -> tuple[str, float, float, bool]:
    file = Image.open(path)
    is_deep = file.mode[0] in "IF" or ";16" in str(file.tile) or "'RGB', 65535" in str(file.tile)
    has_frames = getattr(file, "is_animated", False) and file.format != "MPO"
    if is_deep or has_frames or max(file.size) > 100 * min(file.size):
        raise ValueError("it is not a single 8-bit image of ordinary proportions")
    image = ImageOps.exif_transpose(file).convert("RGB")
    inputs = {n: np.array([resized(image, how)]) for n, how in about["resize"].items()}
    if "labels" in (each.name for each in guard.get_inputs()):
        inputs["labels"] = np.array([-1])  # or the index of your classifier's prediction
    label, score, p_value, accepted = (column.item() for column in guard.run(None, inputs))
    return [*about["classes"], ""][label], score, p_value, accepted


for path in sys.argv[2:]:
    try:
        print(path, *check(path), sep="\t")
    except Exception as error:  # Pillow answers damage with errors of many types
        print(path, "", "nan", 0.0, False, " ".join(str(error).split()), sep="\t")
