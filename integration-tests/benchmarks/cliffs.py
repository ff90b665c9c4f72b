#!/usr/bin/env python3
"""Times quantized variants beside the original, on shapes where other tools get slower.

Needs numpy and onnx.
"""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from document import ROOT, write_table
from onnx import helper, numpy_helper

ROUNDS = 3
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
# What is timed, the model, its variant, and the rows of its input.
CASES = [
    ("five 3 × 3 convolutions of 16 channels and stride 2", "convolutions", "int8", 1),
    ("1 row by 4096 × 4096", "product", "int4-weights", 1),
    ("128 rows by 4096 × 4096", "product", "int4-weights", 128),
]
random = np.random.default_rng(1)


def save_chain(
    folder: Path, shape: list[int], weights: list[list[int]], op: str, **attributes: list[int]
) -> None:
    """One layer and a ReLU for each shape of weights, with eight samples."""
    nodes, stored = [], []
    for i, sizes in enumerate(weights):
        values = random.normal(0, 0.1, sizes).astype(np.float32)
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


def median_seconds(model: Path, variant: str, rows: int) -> float:
    artifact = next(model.glob(f"1/*/{variant}"))
    table = fleetc("bench", artifact, "--size", f"rows={rows}", "--seconds", 1)
    number, unit = re.findall(r"([\d.]+) (ns|us|ms|s)\b", table)[0]
    return float(number) * SECONDS[unit]


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        models, output = Path(scratch, "models"), Path(scratch, "out")
        window = {"strides": [2, 2], "pads": [1] * 4}
        save_chain(models / "convolutions", [16, 224, 224], [[16, 16, 3, 3]] * 5, "Conv", **window)
        save_chain(models / "product", [4096], [[4096, 4096]], "MatMul")
        for name, variant in dict(case[1:3] for case in CASES).items():
            (models / name / "fleetc.yaml").write_text(
                f"variants: [original, {variant}]\n"
                f"quantization: {{specs: [{{match: '.*', method: {variant}}}], min_sqnr_db: 10}}\n"
            )
        fleetc("build", "--repository", models, "--output", output)
        for title, name, variant, count in CASES:
            times = [
                [median_seconds(output / name, v, count) for v in ("original", variant)]
                for _ in range(ROUNDS)
            ]
            ratio = np.median([plain / quantized for plain, quantized in times])
            rows.append([title, f"`{variant}`", f"{ratio:.2f}"])
    write_table("cliffs", ["model", "variant", "speed, with the original's as 1"], rows)


if __name__ == "__main__":
    main()
