"""Loads a model and calls it once, in a process of its own. Prints seconds, and peak kilobytes."""

import ctypes
import importlib.util
import os
import re
import sys
import time
from pathlib import Path

import contestants
import numpy as np


def kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def onnx_runtime(model: Path, call: contestants.Call) -> float:
    """Its native library's loading counts, and its Python modules' does not."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    package = importlib.util.find_spec("onnxruntime")
    assert package and package.origin
    library = next(Path(package.origin).parent.glob("capi/onnxruntime_pybind11_state*.so"))
    start = time.perf_counter()
    ctypes.CDLL(str(library))
    loading = time.perf_counter() - start
    import onnxruntime

    start = time.perf_counter()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"]).run(None, call)
    return loading + time.perf_counter() - start


def artifact(folder: Path, call: contestants.Call) -> float:
    start = time.perf_counter()
    contestants.artifact(folder, call)()
    return time.perf_counter() - start


def main() -> None:
    path, call = Path(sys.argv[1]), dict(np.load(sys.argv[2]))
    before = kilobytes("VmRSS")
    seconds = (artifact if path.is_dir() else onnx_runtime)(path, call)
    print(seconds, kilobytes("VmHWM") - before)


if __name__ == "__main__":
    main()
