"""Judge 8-bit images with an exported guard, without torch: python serve.py guard.onnx *.jpg"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

guard = onnxruntime.InferenceSession(sys.argv[1])
about = {key: json.loads(text) for key, text in guard.get_modelmeta().custom_metadata_map.items()}


def resized(image: Image.Image, how: dict) -> Image.Image:
    width, height, first = how["width"], how["height"], how["first"]
    if first is None:
        return ImageOps.fit(image, (width, height), Image.Resampling[how["filter"]])
    size = [first * n // min(image.size) for n in image.size] if type(first) is int else first
    rounded = round if how["rounding"] == "even" else int
    x, y = rounded((size[0] - width) / 2), rounded((size[1] - height) / 2)
    return image.resize(size, Image.Resampling[how["filter"]]).crop((x, y, x + width, y + height))


def check(path: str) -> tuple[str, float, float, bool]:
    file = Image.open(path)
    is_deep = file.mode[0] in "IF" or ";16" in str(file.tile) or "'RGB', 65535" in str(file.tile)
    has_frames = getattr(file, "is_animated", False) and file.format != "MPO"
    if is_deep or has_frames or max(file.size) > 100 * min(file.size):
        raise ValueError("it is no single photograph of 8 bits")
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
        print(path, "", "nan", 0.0, False, error, sep="\t")
