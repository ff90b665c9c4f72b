#!/usr/bin/env python3
"""Races one operation of each family, at a size that real models have, against ONNX Runtime.

Needs numpy, onnx and onnxruntime. With names of families, it races those and only prints.
"""

import dataclasses
import sys
import tempfile
from pathlib import Path

import contestants
import numpy as np
import onnx
from cliffs import fleetc
from contestants import Call
from document import write_table
from onnx import helper, numpy_helper

random = np.random.default_rng(1)


@dataclasses.dataclass
class Race:
    """The body is in ONNX's text form, and gives y."""

    family: str
    what: str
    body: str
    inputs: Call
    constants: Call = dataclasses.field(default_factory=dict)

    def save(self, path: Path) -> None:
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        nodes = onnx.parser.parse_graph(f"g () => () {{ {self.body} }}").node
        stored = [numpy_helper.from_array(x, name) for name, x in self.constants.items()]
        result = helper.make_empty_tensor_value_info("y")
        graph = helper.make_graph(nodes, self.family, ports, [result], stored)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        path.parent.mkdir(parents=True)
        onnx.save(onnx.shape_inference.infer_shapes(model), path)


def normal(dtype: type = np.float32, **shapes: tuple[int, ...]) -> Call:
    return {name: random.normal(size=shape).astype(dtype) for name, shape in shapes.items()}


def given(**values: float | list[int] | list[float]) -> Call:
    arrays = {name: np.array(value) for name, value in values.items()}
    return {name: x.astype("f") if x.dtype.kind == "f" else x for name, x in arrays.items()}


def races() -> list[Race]:
    image, tokens = normal(x=(1, 128, 56, 56)), normal(x=(384, 768))
    corners = random.uniform(0, 300, (1, 3000, 2))
    detections = {
        "x": np.concatenate([corners, corners + 40], 2).astype("f"),
        "s": random.random((1, 20, 3000), np.float32) ** 60,
    }
    ids = {"i": random.integers(0, 30000, 4000)}
    return [
        Race("elementwise", "a GELU of 384 × 768", "y = Gelu(x)", tokens),
        Race("conversion", "384 × 768 floats to i64", "y = Cast<to=7>(x)", tokens),
        Race("reduction", "the means of 128 planes", "y = GlobalAveragePool(x)", image),
        Race("position", "the best of 128 channels", "y = ArgMax<axis=1>(x)", image),
        Race(
            "normalization",
            "a layer norm of 384 × 768",
            "y = LayerNormalization(x, g)",
            tokens,
            normal(g=(768,)),
        ),
        Race("softmax", "a log-softmax of 384 × 768", "y = LogSoftmax(x)", tokens),
        Race("scan", "running sums of 384 × 768", "y = CumSum(x, a)", tokens, given(a=1)),
        Race(
            "top-k",
            "the best 50 of 4 × 128,000",
            "v, y = TopK(x, k)",
            normal(x=(4, 128000)),
            given(k=[50]),
        ),
        Race("sort", "384 rows of 768", "v, y = TopK(x, k)", tokens, given(k=[768])),
        Race(
            "selection",
            "the positive ones of 384 × 768",
            "p = Greater(x, z) y = NonZero(p)",
            tokens,
            given(z=0.0),
        ),
        Race(
            "suppression",
            "3,000 boxes of 20 classes",
            "y = NonMaxSuppression(x, s, k, o, t)",
            detections,
            given(k=[50], o=0.45, t=0.3),
        ),
        Race("lookup", "4,000 rows of 30,000 × 64", "y = Gather(w, i)", ids, normal(w=(30000, 64))),
        Race(
            "transpose", "128 channels to the last axis", "y = Transpose<perm=[0,2,3,1]>(x)", image
        ),
        Race(
            "padding",
            "edges around 56 × 56",
            'y = Pad<mode="edge">(x, p)',
            image,
            given(p=[0, 0, 2, 2] * 2),
        ),
        Race(
            "resizing",
            "56 × 56, doubled linearly",
            'y = Resize<mode="linear">(x, , s)',
            image,
            given(s=[1.0, 1.0, 2.0, 2.0]),
        ),
        Race(
            "pooling",
            "a 9 × 9 maximum",
            "y = MaxPool<kernel_shape=[9,9], pads=[4,4,4,4]>(x)",
            image,
        ),
        Race(
            "product",
            "doubles, 300 × 500 × 200",
            "y = MatMul(x, w)",
            normal(np.float64, x=(300, 500)),
            normal(np.float64, w=(500, 200)),
        ),
        Race(
            "similarity",
            "64 computed rows by 4,000, of 256",
            "y = Gemm<transB=1>(x, z)",
            normal(x=(64, 256), z=(4000, 256)),
        ),
        Race(
            "vector",
            "a row by a computed 1024 × 1024",
            "y = MatMul(x, z)",
            normal(x=(1, 1024), z=(1024, 1024)),
        ),
        Race(
            "dilated",
            "3 × 3 with a dilation of 2",
            "y = Conv<dilations=[2,2], pads=[2,2,2,2]>(x, w)",
            image,
            normal(w=(128, 128, 3, 3)),
        ),
        Race(
            "grouped",
            "3 × 3 in 32 groups of 4",
            "y = Conv<group=32, pads=[1,1,1,1]>(x, w)",
            image,
            normal(w=(128, 4, 3, 3)),
        ),
        Race(
            "depthwise",
            "a line of 75 taps",
            "y = Conv<group=256, pads=[37,37]>(x, w)",
            normal(x=(1, 256, 400)),
            normal(w=(256, 1, 75)),
        ),
        Race(
            "correlation",
            "256 computed filters of 5 × 5",
            "y = Conv<group=256>(x, w)",
            normal(x=(1, 256, 29, 29), w=(256, 1, 5, 5)),
        ),
        Race(
            "transposed",
            "3 × 3 with a stride of 2",
            "y = ConvTranspose<strides=[2,2]>(x, w)",
            image,
            normal(w=(128, 64, 3, 3)),
        ),
        Race(
            "recurrence",
            "80 steps of a GRU of 192",
            "y = GRU<hidden_size=192>(x, w, r)",
            normal(x=(80, 4, 96)),
            {name: x / 16 for name, x in normal(w=(1, 576, 96), r=(1, 576, 192)).items()},
        ),
        Race(
            "fourier", "200 real signals of 512", "y = DFT<onesided=1>(x)", normal(x=(200, 512, 1))
        ),
    ]


def main() -> None:
    wanted = sys.argv[1:]
    chosen = [race for race in races() if not wanted or race.family in wanted]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        models, output = Path(scratch, "models"), Path(scratch, "out")
        for race in chosen:
            race.save(models / race.family / "1/model.onnx")
        fleetc("build", "--repository", models, "--output", output, "--variants", "original")
        for race in chosen:
            ours = contestants.artifact(
                next(output.glob(f"{race.family}/1/*/original")), race.inputs
            )
            peer = contestants.onnx_runtime(models / race.family / "1/model.onnx", race.inputs)
            rows.append([race.family, race.what, f"{contestants.speed(ours, peer):.2f}"])
    if wanted:
        print(*rows, sep="\n")
    else:
        write_table("operations", ["family", "operation", "speed"], rows)


if __name__ == "__main__":
    main()
