"""Tiny ONNX files in the layouts of YOLO's exports."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

NAMES = {0: "urchin", 1: "海参"}
ANCHORS = 3 * (64 + 16 + 4)  # as v5 has at 64x64


def save(path, nodes, constants, outputs, shape, half, metadata):
    kind = TensorProto.FLOAT16 if half else TensorProto.FLOAT
    graph = helper.make_graph(
        nodes,
        "yolo",
        [helper.make_tensor_value_info("images", kind, shape)],
        [helper.make_tensor_value_info(name, kind, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return str(path)


def fixed(path, *outputs, shape=(1, 3, 64, 64), half=False, **metadata):
    """A model that gives `outputs` whatever it is shown."""
    constants = {f"c{i}": np.asarray(value, np.float16 if half else np.float32) for i, value in enumerate(outputs)}
    nodes = [helper.make_node("Identity", [name], [f"out_{name}"]) for name in constants]
    return save(path, nodes, constants, [f"out_{name}" for name in constants], shape, half, metadata)


def laid_out(layout, found, classes=2):
    """The output that holds `found`: rows of left, top, right, bottom, score and class."""
    table = np.zeros((300 if layout == "end-to-end" else ANCHORS, 6))
    table[: len(found)] = np.reshape(found, (-1, 6))
    if layout == "end-to-end":
        return table[None]
    boxes = np.hstack([(table[:, :2] + table[:, 2:4]) / 2, table[:, 2:4] - table[:, :2]])
    chosen, scores = np.eye(classes)[table[:, 5].astype(int)], table[:, 4:5]
    if layout == "v5":
        return np.hstack([boxes, scores**0.25, chosen * scores**0.75])[None]
    return np.hstack([boxes, chosen * scores]).T[None]


def red_finder(path, shape=(1, 3, 64, 64), half=False, **metadata):
    """A v8 model that really looks: its first anchor is the box around the red pixels, of class 1."""
    nodes, output = [], np.zeros((1, 6, 20), np.float32)

    def node(operator, *inputs, **attributes):
        nodes.append(helper.make_node(operator, inputs, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def number(value):
        return node("Cast", value, to=TensorProto.FLOAT)

    picture = node("Gather", number("images"), "zero")
    redness = node("Sub", node("Gather", picture, "zero"), node("Gather", picture, "two"))
    red = number(node("Greater", redness, "half"))
    seen = [node("ReduceMax", red, axes=[axis], keepdims=0) for axis in (0, 1)]
    sizes = [node("ReduceSum", line) for line in seen]
    centres = [
        node("Add", number(node("ArgMax", line)), node("Mul", size, "half"))
        for line, size in zip(seen, sizes, strict=True)
    ]
    anchor = node("Concat", *centres, *sizes, "none", node("ReduceMax", seen[0]), axis=0)
    whole = node("Concat", node("Reshape", anchor, "column"), "rest", axis=2)
    result = node("Cast", whole, to=TensorProto.FLOAT16 if half else TensorProto.FLOAT)
    constants = {"zero": 0, "two": 2, "half": np.float32([0.5]), "none": np.float32([0]), "column": [1, 6, 1]}
    metadata = {"names": NAMES, "task": "detect"} | metadata
    return save(path, nodes, constants | {"rest": output}, [result], shape, half, metadata)


def with_red(size, box):
    frame = np.full((size[1], size[0], 3), (120, 90, 20), np.uint8)
    frame[box[1] : box[3], box[0] : box[2]] = (0, 0, 255)
    return frame
