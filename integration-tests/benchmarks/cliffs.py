#!/usr/bin/env python3
"""Times quantized layers beside the float ones that they replace, where that is hardest to beat.

Needs numpy and onnx, and an x86 processor with AVX2.
"""

import dataclasses
import subprocess
import tempfile
from pathlib import Path

import contestants
import numpy as np
import onnx
from document import ROOT, write_table
from onnx import helper, numpy_helper

LAYERS = 4
random = np.random.default_rng(1)


@dataclasses.dataclass
class Case:
    """The shape is that of one row of the input."""

    what: str
    shape: list[int]
    weights: list[list[int]]
    op: str
    attributes: dict[str, object] = dataclasses.field(default_factory=dict)
    variant: str = "int8"
    rows: int = 1


def convolutions(
    what: str, shape: list[int], window: list[int], groups: int = 1, dilation: int = 1
) -> Case:
    """Layers that keep the image's size."""
    attributes = {
        "group": groups,
        "dilations": [dilation] * len(window),
        "pads": [size // 2 * dilation for size in window] * 2,
    }
    return Case(what, shape, [[shape[0], shape[0] // groups, *window]] * LAYERS, "Conv", attributes)


CASES = [
    convolutions("3 × 3, 16 channels", [16, 112, 112], [3, 3]),
    convolutions("3 × 3, 64 channels", [64, 56, 56], [3, 3]),
    convolutions("3 × 3, 256 channels", [256, 14, 14], [3, 3]),
    convolutions("3 × 3, dilated", [64, 56, 56], [3, 3], dilation=2),
    convolutions("5 × 5", [32, 56, 56], [5, 5]),
    convolutions("3 × 3 × 3", [32, 8, 28, 28], [3, 3, 3]),
    convolutions("3 × 3 in groups of 16", [128, 28, 28], [3, 3], groups=8),
    convolutions("3 × 3 in groups of 4", [128, 28, 28], [3, 3], groups=32),
    convolutions("depthwise, 3 × 3", [96, 56, 56], [3, 3], groups=96),
    convolutions("depthwise, 7 × 7", [96, 28, 28], [7, 7], groups=96),
    convolutions("depthwise, a line of 31", [256, 400], [31], groups=256),
    Case(
        "3 × 3 with a stride of 2, 16 channels",
        [16, 224, 224],
        [[16, 16, 3, 3]] * LAYERS,
        "Conv",
        {"strides": [2, 2], "pads": [1] * 4},
    ),
    Case("1 row by 4096 × 4096", [4096], [[4096, 4096]], "MatMul", variant="int4-weights"),
    Case(
        "128 rows by 4096 × 4096",
        [4096],
        [[4096, 4096]],
        "MatMul",
        variant="int4-weights",
        rows=128,
    ),
]


def save_chain(
    folder: Path, shape: list[int], weights: list[list[int]], op: str, **attributes: object
) -> None:
    """One layer and a ReLU for each shape of weights, with eight samples."""
    nodes, stored = [], []
    for i, sizes in enumerate(weights):
        values = random.normal(0, np.prod(sizes[1:]) ** -0.5, sizes).astype(np.float32)
        stored.append(numpy_helper.from_array(values, f"w{i}"))
        nodes.append(helper.make_node(op, [f"x{i}", f"w{i}"], [f"y{i}"], **attributes))
        nodes.append(helper.make_node("Relu", [f"y{i}"], [f"x{i + 1}"]))
    first = helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, ["rows", *shape])
    last = helper.make_empty_tensor_value_info(f"x{len(weights)}")
    graph = helper.make_graph(nodes, folder.name, [first], [last], stored)
    (folder / "1").mkdir(parents=True)
    (folder / "calibration").mkdir()
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "1/model.onnx")
    np.save(folder / "calibration/x.npy", random.random([8, 1, *shape], np.float32))


def fleetc(*arguments: object) -> str:
    return subprocess.check_output([ROOT / "fleetc", *map(str, arguments)], text=True)


def speeds(case: Case, built: Path) -> dict[str, float]:
    """By target."""
    call = {"x0": random.random([case.rows, *case.shape], np.float32)}
    return {
        folder.parent.name: contestants.speed(
            contestants.artifact(folder.with_name(case.variant), call),
            contestants.artifact(folder, call),
        )
        for folder in sorted(built.glob("1/*/original"))
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        models, output = Path(scratch, "models"), Path(scratch, "out")
        for i, case in enumerate(CASES):
            save_chain(models / f"case{i}", case.shape, case.weights, case.op, **case.attributes)
            (models / f"case{i}/fleetc.yaml").write_text(
                f"variants: [original, {case.variant}]\n"
                "quantization:\n"
                "  min_sqnr_db: 0\n"
                f"  specs: [{{match: '.*', method: {case.variant}}}]\n"
            )
        fleetc("build", "--repository", models, "--output", output, "--targets", "host,x86-64-v3")
        found = [speeds(case, output / f"case{i}") for i, case in enumerate(CASES)]
    rows = [
        [case.what, f"`{case.variant}`", *(f"{speed:.2f}" for speed in by_target.values())]
        for case, by_target in zip(CASES, found, strict=True)
    ]
    write_table("cliffs", ["layers", "variant", *(f"`{target}`" for target in found[0])], rows)


if __name__ == "__main__":
    main()
