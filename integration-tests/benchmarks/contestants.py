"""Each side of a race as a call whose memory is ready, so that only the model is timed."""

import ctypes as c
import functools
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fleetc
import numpy as np
from document import ROOT
from fleetc import _abi

Call = dict[str, fleetc.Array]
Contestant = Callable[[], object]
SPEED_ROUNDS = 9
INTERFACE = ROOT / "compiler-core/src/main/resources/dev/fleetc/compiler/c/abi.h"


def compile_c(source: Path, *flags: str) -> c.CDLL:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(INTERFACE, Path(scratch, "fleetc.h"))
        library = Path(scratch, "library.so")
        command = ["cc", "-O2", "-shared", "-fPIC", "-pthread", f"-I{scratch}", *flags]
        subprocess.run([*command, source, "-o", library], check=True)
        return c.CDLL(str(library))


@functools.cache
def executor(threads: int) -> int | None:
    if threads == 1:
        return None
    start = compile_c(ROOT / "examples/c/pool.c").fleetc_pool_start
    start.restype = c.c_void_p
    return int(start(threads))


def processor_seconds(run: Contestant) -> float:
    start = time.thread_time()
    run()
    return time.thread_time() - start


def speed(ours: Contestant, peer: Contestant) -> float:
    """By processor time, which other work on the machine disturbs least."""
    rounds = [
        [min(processor_seconds(run) for _ in range(3)) for run in (peer, ours)]
        for _ in range(SPEED_ROUNDS)
    ]
    return statistics.median(theirs / own for theirs, own in rounds)


def artifact(folder: Path, call: Call, threads: int = 1) -> Contestant:
    """The library in an artifact's folder. A key such as #0 stands for a position."""
    open_model = c.CDLL(str(next(folder.glob("*.so")))).fleetc_open
    open_model.restype = c.POINTER(_abi.Model)
    model = open_model().contents
    entry = model.signatures[0]
    ins, outs = (_abi.Tensor * entry.input_count)(), (_abi.Tensor * entry.output_count)()
    memory = []
    for i, port in enumerate(entry.inputs[: entry.input_count]):
        x = np.require(call.get(f"#{i}", call.get(port.name.decode())), requirements="C")
        ins[i] = _abi.Tensor(x.ctypes.data, port.dtype, x.ndim, x.shape)
        memory.append(x)
    size = c.c_size_t()
    if entry.plan(ins, outs, threads, c.byref(size)):
        raise ValueError(f"{folder} does not take these inputs")

    def allocate(count: int) -> int:
        memory.append(_abi.aligned(count))
        return int(memory[-1].ctypes.data)

    for out in outs:
        out.data = allocate(8 * int(np.prod(out.dims[: out.rank])))
    state = allocate(model.state_bytes)
    model.reset_state(state)
    bound = functools.partial(
        entry.run, ins, outs, allocate(size.value), size, state, executor(threads)
    )

    def run() -> object:
        if bound():
            raise ValueError(f"{folder} refuses these inputs")
        return memory

    return run


def onnx_runtime(model: Path, call: Call, threads: int = 1) -> Contestant:
    # Imported late, since start-up is measured in a process that has not loaded it.
    import peers

    session = peers.session(model, threads)
    binding = session.io_binding()
    for name, x in call.items():
        binding.bind_cpu_input(name, x)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    return functools.partial(session.run_with_iobinding, binding)


def xnnpack(model: Path, call: Call, threads: int = 1) -> Contestant:
    import tensorflow

    interpreter = tensorflow.lite.Interpreter(str(model), num_threads=threads)
    interpreter.allocate_tensors()
    for port, x in zip(interpreter.get_input_details(), call.values(), strict=True):
        interpreter.set_tensor(port["index"], x)
    return functools.partial(interpreter.invoke)
