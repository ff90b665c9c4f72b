#!/usr/bin/env python3
"""Estimates with llvm-mca how much of an Arm core's multipliers each kind of tile uses.

Needs numpy, onnx and llvm-mca. With the path of a folder, it leaves each tile's loop there.
"""

import dataclasses
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from cliffs import fleetc
from document import write_table
from onnx import helper, numpy_helper

ROWS, DEPTH, COLUMNS = 120, 256, 192
ITERATIONS = 200
# Old versions take these cores for a Cortex-A57, without a warning.
OLDEST_LLVM = 20
JUMP = re.compile(r"b(\.\w+)?|[ct]bn?z|ret")


@dataclasses.dataclass
class Core:
    name: str
    options: list[str]
    targets: list[str]


CORES = [
    Core("Neoverse N1", ["-mcpu=neoverse-n1"], ["arm64", "arm64-dotprod"]),
    # The model dispatches three operations a cycle, and Arm's guide to the core says four.
    Core("N1, four wide", ["-mcpu=neoverse-n1", "-dispatch=4"], ["arm64", "arm64-dotprod"]),
    Core("Neoverse V1", ["-mcpu=neoverse-v1"], ["arm64", "arm64-dotprod", "arm64-i8mm"]),
]

random = np.random.default_rng(1)


@dataclasses.dataclass
class Layer:
    """The body is in ONNX's text form, and makes y of x."""

    body: str
    x: np.ndarray
    constants: dict[str, np.ndarray]

    def save(self, path: Path) -> None:
        kind = helper.np_dtype_to_tensor_dtype(self.x.dtype)
        graph = helper.make_graph(
            onnx.parser.parse_graph(f"g () => () {{ {self.body} }}").node,
            "layer",
            [helper.make_tensor_value_info("x", kind, self.x.shape)],
            [helper.make_empty_tensor_value_info("y")],
            [numpy_helper.from_array(x, name) for name, x in self.constants.items()],
        )
        sets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        path.parent.mkdir(parents=True)
        onnx.save(helper.make_model(graph, opset_imports=sets, ir_version=9), path)


def numbers(dtype: type, *shape: int) -> np.ndarray:
    """Too fine for 16 bits as floats, so that they are stored as they are."""
    return random.uniform(1, 127, shape).astype(dtype)


def convolution(operation: str, operands: str, groups: int = 64) -> str:
    """With the channels last, so that no transpose is left."""
    return (
        "t = Transpose<perm=[0,3,1,2]>(x) "
        f"c = {operation}<group={groups}, pads=[1,1,1,1]>({operands}) "
        "y = Transpose<perm=[0,2,3,1]>(c)"
    )


def nibbles(block: int) -> Layer:
    return Layer(
        f"y = com.microsoft.MatMulNBits<K={DEPTH}, N={COLUMNS}, bits=4, block_size={block}, "
        "accuracy_level=4>(x, w, s)",
        numbers(np.float32, ROWS, DEPTH),
        {
            "w": numbers(np.uint8, COLUMNS, DEPTH // block, block // 2),
            "s": numbers(np.float32, COLUMNS * DEPTH // block),
        },
    )


LAYERS = {
    "float": Layer(
        "y = MatMul(x, w)",
        numbers(np.float32, ROWS, DEPTH),
        {"w": numbers(np.float32, DEPTH, COLUMNS)},
    ),
    "int8": Layer(
        "y = MatMulInteger(x, w, z)",
        numbers(np.uint8, ROWS, DEPTH),
        {"w": numbers(np.int8, DEPTH, COLUMNS), "z": numbers(np.uint8)},
    ),
    "winograd": Layer(
        convolution("ConvInteger", "t, w, z", groups=1),
        numbers(np.uint8, 1, 56, 56, 64),
        {"w": numbers(np.int8, 64, 64, 3, 3), "z": numbers(np.uint8)},
    ),
    "4-bit-32": nibbles(32),
    "4-bit-128": nibbles(128),
    "depthwise-float": Layer(
        convolution("Conv", "t, w"),
        numbers(np.float32, 1, 56, 56, 64),
        {"w": numbers(np.float32, 64, 1, 3, 3)},
    ),
    "depthwise-bytes": Layer(
        convolution("QLinearConv", "t, s, z, w, s, o, r, z"),
        numbers(np.uint8, 1, 56, 56, 64),
        {
            "w": numbers(np.int8, 64, 1, 3, 3),
            "z": numbers(np.uint8),
            "o": np.zeros((), np.int8),
            "s": numbers(np.float32),
            "r": numbers(np.float32),
        },
    ),
    "depthwise-int8": Layer(
        convolution("ConvInteger", "t, w, z"),
        numbers(np.uint8, 1, 56, 56, 64),
        {"w": numbers(np.int8, 64, 1, 3, 3), "z": numbers(np.uint8)},
    ),
}


@dataclasses.dataclass
class Tile:
    name: str
    layer: str
    target: str
    instruction: str
    """Does the multiply-adds."""
    unpacks: bool = False
    """Whether its loop masks four-bit weights. A layer's code may hold a tile of each kind."""
    left_out: str = ""
    """The tile's start and stores, where it is so short that they share the loop."""


START_AND_STORES = r"(movi?|st(r|ur|p)) [vq]"
TILES = [
    Tile("float", "float", "arm64", "fmla"),
    Tile("int8", "int8", "arm64", "smlal2?"),
    Tile("int8", "int8", "arm64-dotprod", "sdot"),
    Tile("int8", "int8", "arm64-i8mm", "usmmla"),
    Tile("int8, Winograd", "winograd", "arm64", "smlal2?"),
    Tile("4-bit, blocks of 32", "4-bit-32", "arm64", "[su]m(lal|ull)2?", unpacks=True),
    Tile("4-bit, blocks of 32", "4-bit-32", "arm64-dotprod", "sdot"),
    Tile("4-bit, blocks of 32", "4-bit-32", "arm64-i8mm", "smmla"),
    Tile("4-bit, blocks of 128", "4-bit-128", "arm64-dotprod", "sdot"),
    Tile("4-bit, blocks of 128", "4-bit-128", "arm64-i8mm", "smmla"),
    Tile("4-bit, five rows", "4-bit-32", "arm64-dotprod", "sdot", unpacks=True),
    Tile("depthwise, float", "depthwise-float", "arm64", "fm(la|ul)", left_out=START_AND_STORES),
    Tile("depthwise, int8", "depthwise-int8", "arm64-dotprod", "sdot", left_out=START_AND_STORES),
    Tile("depthwise, float, whole", "depthwise-float", "arm64", "fm(la|ul)"),
    Tile("depthwise, int8, whole", "depthwise-int8", "arm64-dotprod", "sdot"),
    Tile("depthwise, int8, requantized", "depthwise-bytes", "arm64-dotprod", "sdot"),
]


def basic_blocks(assembly: str) -> Iterator[list[str]]:
    block: list[str] = []
    for line in assembly.splitlines():
        words = line.partition("//")[0].split()
        if not words:
            continue
        is_label = words[0].endswith(":")
        if not is_label and not words[0].startswith("."):
            block.append(" ".join(words))
        if is_label or JUMP.fullmatch(words[0]):
            yield block
            block = []


def multiplies(loop: list[str], instruction: str) -> list[str]:
    return [line for line in loop if re.fullmatch(instruction, line.split()[0])]


def summary(lines: list[str], core: Core) -> dict[str, float]:
    options = ["-mtriple=aarch64", *core.options, f"-iterations={ITERATIONS}", "-json"]
    report = subprocess.check_output(["llvm-mca", *options], input="\n".join(lines), text=True)
    found: dict[str, float] = json.loads(report)["CodeRegions"][0]["SummaryView"]
    return found


def share(loop: list[str], instruction: str, core: Core) -> float:
    """The cycles that the multiply-adds alone would take at best, of those that the loop takes."""
    least = summary(multiplies(loop, instruction), core)["BlockRThroughput"]
    return least * ITERATIONS / summary(loop, core)["TotalCycles"]


def innermost(tile: Tile, dump: Path) -> list[str]:
    files = sorted(dump.glob(f"{tile.layer}/1/{tile.target}/original/*.s"))
    loops = [
        loop
        for file in files
        for loop in basic_blocks(file.read_text())
        if any(line.startswith("and v") for line in loop) == tile.unpacks
    ]
    # Of equal ones the longest, since an edge's checks cut its work into short blocks.
    loop = max(loops, key=lambda lines: (len(multiplies(lines, tile.instruction)), len(lines)))
    if not multiplies(loop, tile.instruction):
        sys.exit(f"no loop of {tile.layer} for {tile.target} holds {tile.instruction}")
    return [line for line in loop if not (tile.left_out and re.match(tile.left_out, line))]


def estimate(tile: Tile, dump: Path, kept: Path) -> list[str]:
    loop = innermost(tile, dump)
    stem = re.sub(r"\W+", "-", tile.name)
    (kept / f"{stem}.{tile.target}.s").write_text("\n".join(loop))
    shares = [
        f"{share(loop, tile.instruction, core):.0%}" if tile.target in core.targets else ""
        for core in CORES
    ]
    name = multiplies(loop, tile.instruction)[-1].split()[0].removesuffix("2")
    return [tile.name, f"`{tile.target}`", f"`{name}`", *shares]


def main() -> None:
    version = re.findall(r"version (\d+)", subprocess.getoutput("llvm-mca --version"))
    if not version or int(version[0]) < OLDEST_LLVM:
        sys.exit(f"this needs llvm-mca {OLDEST_LLVM} or later on the PATH")
    with tempfile.TemporaryDirectory() as scratch:
        models, output, dump = (Path(scratch, name) for name in ("models", "out", "ir"))
        for name, layer in LAYERS.items():
            layer.save(models / name / "1/model.onnx")
        targets = ",".join(sorted({tile.target for tile in TILES}))
        options = ["--variants", "original", "--targets", targets, "--dump-ir", dump]
        fleetc("build", "--repository", models, "--output", output, *options)
        kept = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        rows = [estimate(tile, dump, kept) for tile in TILES]
    write_table("arm", ["tile", "target", "instruction", *(core.name for core in CORES)], rows)


if __name__ == "__main__":
    main()
