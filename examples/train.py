#!/usr/bin/env python3
"""Trains the example models on Fashion-MNIST, and writes them with their samples.

Needs numpy, onnx, TensorFlow's Keras and the data set (Debian: dataset-fashion-mnist).
"""

import argparse
import gzip
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
SIDE = 28
CLASSES = 10
WIDTH = 32
HEADS = 2

# Output channels (None for a depthwise layer), kernel size and stride.
CONVOLUTIONS = [(16, 3, 2), (None, 3, 1), (32, 1, 1), (None, 3, 2), (64, 1, 1)]


class Graph:
    """An ONNX graph from `image` to `logits`, whose tensors are named after their nodes."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def add(self, name: str, op: str, *inputs: str | Array, **attributes: Any) -> str:
        names = []
        for index, value in enumerate(inputs):
            if isinstance(value, str):
                names.append(value)
            else:
                names.append(f"{name}.{index}")
                self.weights.append(numpy_helper.from_array(value, names[-1]))
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def pixels(self) -> str:
        floats = self.add("input/cast", "Cast", "image", to=onnx.TensorProto.FLOAT)
        return self.add("input/scale", "Div", floats, np.array(255, np.float32))

    def save(self, path: Path, image: list[int]) -> None:
        source = helper.make_tensor_value_info("image", onnx.TensorProto.UINT8, ["batch", *image])
        logits = helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", CLASSES])
        graph = helper.make_graph(self.nodes, "fashion", [source], [logits], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        onnx.checker.check_model(model, full_check=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(model, path)


def cnn() -> Any:
    image = keras.Input((SIDE, SIDE))
    x = keras.layers.Reshape((SIDE, SIDE, 1))(image / 255)
    for index, (channels, kernel, stride) in enumerate(CONVOLUTIONS):
        options = {"strides": stride, "use_bias": False, "name": f"conv{index}"}
        x = keras.layers.ZeroPadding2D(kernel // 2)(x)
        if channels is None:
            x = keras.layers.DepthwiseConv2D(kernel, **options)(x)
        else:
            x = keras.layers.Conv2D(channels, kernel, **options)(x)
        x = keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"norm{index}")(x)
        x = keras.layers.ReLU()(x)
    x = keras.layers.Flatten()(keras.layers.Permute((3, 1, 2))(x))
    return keras.Model(image, keras.layers.Dense(CLASSES, name="head")(x))


def export_cnn(model: Any) -> Graph:
    graph = Graph()
    x = graph.pixels()
    for index, (channels, kernel, stride) in enumerate(CONVOLUTIONS):
        (weights,) = model.get_layer(f"conv{index}").get_weights()
        weights = weights.transpose((2, 3, 0, 1) if channels is None else (3, 2, 0, 1))
        x = graph.add(
            f"block{index}/conv",
            "Conv",
            x,
            weights,
            group=len(weights) if channels is None else 1,
            pads=[kernel // 2] * 4,
            strides=[stride] * 2,
        )
        statistics = model.get_layer(f"norm{index}").get_weights()
        x = graph.add(f"block{index}/norm", "BatchNormalization", x, *statistics)
        x = graph.add(f"block{index}/relu", "Relu", x)
    x = graph.add("head/flatten", "Flatten", x)
    graph.add("logits", "Gemm", x, *model.get_layer("head").get_weights())
    return graph


def attention() -> Any:
    """One transformer layer, whose tokens are the image's rows."""

    def dense(name: str, width: int, x: Any) -> Any:
        return keras.layers.Dense(width, name=name)(x)

    def heads(name: str, x: Any) -> Any:
        return keras.layers.Reshape((SIDE, HEADS, WIDTH // HEADS))(dense(name, WIDTH, x))

    image = keras.Input((SIDE, SIDE))
    x = dense("embed", WIDTH, image / 255)
    y = keras.layers.LayerNormalization(epsilon=1e-5, name="norm0")(x)
    scores = keras.ops.einsum("bqhd,bkhd->bhqk", heads("query", y), heads("key", y))
    weights = keras.ops.softmax(scores / (WIDTH // HEADS) ** 0.5)
    mixed = keras.ops.einsum("bhqk,bkhd->bqhd", weights, heads("value", y))
    x = x + dense("merge", WIDTH, keras.layers.Reshape((SIDE, WIDTH))(mixed))
    y = keras.layers.LayerNormalization(epsilon=1e-5, name="norm1")(x)
    x = x + dense("narrow", WIDTH, keras.ops.gelu(dense("widen", 2 * WIDTH, y), approximate=False))
    return keras.Model(image, dense("head", CLASSES, keras.layers.Flatten()(x)))


def export_attention(model: Any) -> Graph:
    graph = Graph()

    def dense(name: str, x: str) -> str:
        weights, bias = model.get_layer(name).get_weights()
        return graph.add(f"{name}/bias", "Add", graph.add(name, "MatMul", x, weights), bias)

    def norm(name: str, x: str) -> str:
        return graph.add(name, "LayerNormalization", x, *model.get_layer(name).get_weights())

    def heads(name: str, x: str, order: list[int]) -> str:
        split = graph.add(
            f"{name}/split", "Reshape", dense(name, x), np.array([0, 0, HEADS, WIDTH // HEADS])
        )
        return graph.add(f"{name}/heads", "Transpose", split, perm=order)

    x = dense("embed", graph.pixels())
    y = norm("norm0", x)
    query, key = heads("query", y, [0, 2, 1, 3]), heads("key", y, [0, 2, 3, 1])
    scores = graph.add("attention/scores", "MatMul", query, key)
    root = np.array((WIDTH // HEADS) ** 0.5, np.float32)
    weights = graph.add(
        "attention/softmax", "Softmax", graph.add("attention/scale", "Div", scores, root)
    )
    y = graph.add("attention/mix", "MatMul", weights, heads("value", y, [0, 2, 1, 3]))
    y = graph.add("attention/rows", "Transpose", y, perm=[0, 2, 1, 3])
    y = graph.add("attention/join", "Reshape", y, np.array([0, 0, WIDTH]))
    x = graph.add("attention/residual", "Add", x, dense("merge", y))
    y = graph.add("widen/gelu", "Gelu", dense("widen", norm("norm1", x)))
    x = graph.add("narrow/residual", "Add", x, dense("narrow", y))
    x = graph.add("head/flatten", "Flatten", x)
    graph.add("logits", "Gemm", x, *model.get_layer("head").get_weights())
    return graph


# Each model's folder, network, exporter, and the shape of one image as it takes it.
MODELS: list[tuple[str, Callable[[], Any], Callable[[Any], Graph], list[int]]] = [
    ("fashion-cnn", cnn, export_cnn, [1, SIDE, SIDE]),
    ("transformers/fashion-rows", attention, export_attention, [SIDE, SIDE]),
]


def load(folder: Path, part: str) -> tuple[Array, Array]:
    def read(name: str, header: int) -> Array:
        data = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, SIDE, SIDE), read("labels-idx1", 8).astype(np.int64)


def save_samples(path: Path, **arrays: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the data set's four .gz files")
    data = parser.parse_args().data
    here = Path(__file__).parent
    images, labels = load(data, "train")
    test_images, test_labels = load(data, "t10k")
    for name, network, export, shape in MODELS:
        keras.utils.set_random_seed(1)
        model = network()
        schedule = keras.optimizers.schedules.CosineDecay(5e-3, 2 * len(images) // 128)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(keras.optimizers.Adam(schedule), loss, metrics=["accuracy"])
        model.fit(images, labels, batch_size=128, epochs=2, verbose=2)
        _, accuracy = model.evaluate(test_images, test_labels, batch_size=500, verbose=0)
        print(f"{name}: {accuracy:.1%} of the test images are classified correctly")

        folder = here / "models" / name
        export(model).save(folder / "1/model.onnx", shape)
        save_samples(folder / "calibration/samples.npz", image=images[:128].reshape(-1, 8, *shape))
        save_samples(
            folder / "evaluation/samples.npz",
            image=test_images[:1000].reshape(-1, 50, *shape),
            labels=test_labels[:1000].reshape(-1, 50),
        )
    save_samples(here / "input.npz", image=test_images[-4:, None])


if __name__ == "__main__":
    main()
