"""Graphs for one image, joined into one for a batch."""

import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version

import onnx
from onnx import compose, helper

from oodrepro.guard.portable.checksum import sealed

OUTPUTS = ("label", "score", "p_value", "accepted")
_INNER = "one/"


def _for_a_batch(value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    tensor = value.type.tensor_type
    shape = ["N", *(side.dim_value for side in tensor.shape.dim)]
    return helper.make_tensor_value_info(value.name.removeprefix(_INNER), tensor.elem_type, shape)


def _body(parts: Sequence[onnx.ModelProto]) -> onnx.GraphProto:
    """An input takes the earlier output of its name."""
    body, ends = onnx.GraphProto(name="one image"), dict[str, onnx.ValueInfoProto]()
    for index, part in enumerate(parts):
        graph = compose.add_prefix_graph(part.graph, prefix := f"{index}/")
        for value in graph.input:
            if (name := value.name.removeprefix(prefix)) not in ends:
                ends[name] = helper.make_value_info(_INNER + name, value.type)
                body.input.append(ends[name])
            body.node.append(helper.make_node("Identity", [ends[name].name], [value.name]))
        ends |= {value.name.removeprefix(prefix): value for value in graph.output}
        body.node.extend(graph.node)
        body.initializer.extend(graph.initializer)
        body.value_info.extend(graph.value_info)
    for name in OUTPUTS:
        body.node.append(helper.make_node("Identity", [ends[name].name], [_INNER + name]))
        body.output.append(helper.make_value_info(_INNER + name, ends[name].type))
    # These notes hold the paths of the machine's source files.
    for each in (*body.node, *body.initializer, *body.value_info):
        each.ClearField("metadata_props")
        each.ClearField("doc_string")
    return body


def _scan(body: onnx.GraphProto, inputs: Sequence[onnx.ValueInfoProto]) -> list[onnx.NodeProto]:
    """Scan fails on no images, so an empty batch gets a black one, whose outputs are cut off."""
    node, names = helper.make_node, [value.name for value in inputs]
    padded, whole = [f"padded/{name}" for name in names], [f"all/{name}" for name in OUTPUTS]
    nodes = [
        node("Constant", [], ["zero"], value_ints=[0]),
        node("Shape", names[:1], ["count"], end=1),
        node("Equal", ["count", "zero"], ["is_empty"]),
        node("Cast", ["is_empty"], ["lacking"], to=onnx.TensorProto.INT64),
        node("Concat", ["zero", "lacking"], ["pads"], axis=0),
    ]
    nodes += [node("Pad", [a, "pads", "", "zero"], [b]) for a, b in zip(names, padded, strict=True)]
    nodes.append(node("Scan", padded, whole, body=body, num_scan_inputs=len(names)))
    pairs = zip(whole, OUTPUTS, strict=True)
    return nodes + [node("Slice", [each, "zero", "count"], [name]) for each, name in pairs]


def joined(parts: Sequence[onnx.ModelProto], metadata: Mapping[str, object]) -> bytes:
    """It takes the images in turn, so that none changes another's verdict, even in int8."""
    body = _body(parts)
    inputs, outputs = (list(map(_for_a_batch, values)) for values in (body.input, body.output))
    # ONNX Runtime copies the weights inside a loop again, but rewrites convolutions only there.
    matrices = [weight for weight in body.initializer if len(weight.dims) == 2]
    others = [weight for weight in body.initializer if len(weight.dims) != 2]
    body.ClearField("initializer")
    body.initializer.extend(others)
    model = helper.make_model(
        helper.make_graph(_scan(body, inputs), "guard", inputs, outputs, matrices),
        producer_name="oodrepro",
        producer_version=version("oodrepro"),
        ir_version=parts[-1].ir_version,
        opset_imports=parts[-1].opset_import,
    )
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return sealed(model.SerializeToString())
