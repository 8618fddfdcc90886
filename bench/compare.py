#!/usr/bin/env python3
"""Times tdsl beside PyTorch and JAX on the programs in programs/, and checks tdsl's results.

    compare.py --tdsl ./tdsl [--device cuda|cpu] [--peers] [--json FILE] [NAME ...]

Each time is wall-clock: the median over batches of back-to-back calls, the device synchronised after each batch.
"floor" is the time to read each input and write each output once at this device's measured copy bandwidth.
On a GPU with a file in recorded/, the peers' times come from that file unless --peers is given.
Exit status 1: a tdsl result was wrong, a program failed or, with --strict, a GPU target was missed.
"""
import argparse
import gc
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if {"cpu", "--device=cpu"} & set(sys.argv):
    os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from workloads import UNROLL, WORKLOADS, Arrays, Draw, Function, Workload

Row: TypeAlias = dict[str, Any]  # one program's figures

HERE = Path(__file__).resolve().parent
PEERS = ("eager", "compile", "jax")
TARGETS = json.loads((HERE / "targets.json").read_text())  # speed against the best peer, on a GPU


def as_tuple(value: Any) -> Arrays:
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)


def timed(call: Function, wait: Function) -> tuple[float, float]:
    """Returns the seconds of the first call, compilation included, and of a warm one."""
    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / calls
    first = batch(1)
    calls = max(1, min(50, int(0.03 / min(batch(1), batch(1)))))
    return first, statistics.median(batch(calls) for _ in range(5))


def torch_wait(device: str) -> Function:
    return (lambda _: torch.cuda.synchronize()) if device == "cuda" else (lambda _: None)


def torch_function(work: Workload, compiled: bool) -> Function:
    build: Function = partial(torch.compile, dynamic=False) if compiled else (lambda f: f)
    if not work.compile_torch:
        return partial(work.torch, compiled=compiled)
    if not work.steps:
        return build(work.torch)
    chunk = math.gcd(work.steps, UNROLL)

    @build
    def advance(state: Arrays, *constants: Tensor) -> Arrays:
        for _ in range(chunk):
            state = work.torch(state, *constants)
        return state

    def run(*inputs: Tensor) -> Any:
        assert work.start and work.finish
        state, constants = work.start(*inputs)
        for _ in range(work.steps // chunk):
            state = advance(state, *constants)
        return work.finish(state)
    return run


def jax_functions(work: Workload) -> list[Function]:
    if not work.steps:
        return [jax.jit(work.jax)]

    def run(unroll: int, *inputs: jax.Array) -> Any:
        assert work.start and work.finish
        state, constants = work.start(*inputs)
        return work.finish(jax.lax.fori_loop(0, work.steps, lambda _, s: work.jax(s, *constants), state, unroll=unroll))
    return [jax.jit(partial(run, unroll)) for unroll in (1, UNROLL)]


def graphed(call: Function) -> Function:
    """Captures a launch-bound PyTorch loop as a CUDA graph, as a careful user would."""
    graph = torch.cuda.CUDAGraph()
    # Freeing GPU resources can invalidate a capture, whether Python's collector does it or one of JAX's threads.
    gc.collect()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        call()
    return graph.replay


def time_peers(work: Workload, inputs: list[Tensor], device: str) -> Row:
    row: Row = {}
    for peer in ("eager", "compile"):
        torch._dynamo.reset()
        call = partial(torch_function(work, peer == "compile"), *inputs)
        row[peer + "_first"], row[peer] = timed(call, torch_wait(device))
        if work.family == "launch" and device == "cuda":
            row[peer] = min(row[peer], timed(graphed(call), torch_wait(device))[1])
    arrays = [jax.dlpack.from_dlpack(x.int() if x.dtype == torch.int64 else x) for x in inputs]
    runs = [timed(partial(f, *arrays), jax.block_until_ready) for f in jax_functions(work)]
    row["jax_first"], row["jax"] = min(first for first, _ in runs), min(warm for _, warm in runs)
    return row


def reference(work: Workload, inputs: list[Tensor]) -> Arrays:
    """The expected outputs, from PyTorch in a wider type."""
    wider = {torch.bfloat16: torch.float32}
    if work.family in ("memory", "scatter"):
        wider[torch.float32] = torch.float64
    return as_tuple(torch_function(work, False)(*(x.to(wider.get(x.dtype, x.dtype)) for x in inputs)))


def time_tdsl(binary: str, name: str, inputs: list[Tensor], expected: Arrays, dtypes: list[torch.dtype], device: str) -> Row:
    with tempfile.TemporaryDirectory(dir="/dev/shm" if device == "cuda" else None) as folder:
        save_file({f"a{i}": x for i, x in enumerate(inputs)}, f"{folder}/in.safetensors")
        args = ", ".join(f"given.a{i}" for i in range(len(inputs)))
        outs = [f"o{i}" for i in range(len(expected))]
        Path(folder, "main.tdsl").write_text(
            (HERE / "programs" / f"{name}.tdsl").read_text()
            + f'given = load("{folder}/in.safetensors")\n'
            + f"timing = bench(work, {args})\n"
            + f"{', '.join(outs)} = timing.result\n"
            + f'save("{folder}/out.safetensors", record({", ".join(f"{o}={o}" for o in outs)}))\n'
            + f"print(timing.first, timing.seconds, explain(work, {args}).kernels)\n")
        cold = {**os.environ, "TDSL_CACHE": f"{folder}/cache", "CUDA_CACHE_DISABLE": "1"}
        done = subprocess.run([binary, "run", "--device", device, f"{folder}/main.tdsl"],
                              capture_output=True, text=True, timeout=120, env=cold, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr.strip()[-300:])
        saved = load_file(f"{folder}/out.safetensors", device=device)
    errors = []
    for out, want, dtype in zip(outs, expected, dtypes):
        if (saved[out].shape, saved[out].dtype) != (want.shape, dtype):
            raise RuntimeError(f"{out} is {saved[out].dtype} {tuple(saved[out].shape)}, not {dtype} {tuple(want.shape)}")
        errors.append(float((saved[out].double() - want.double()).norm() / want.double().norm()))
    first, seconds, kernels = done.stdout.split()[-3:]
    return {"tdsl_first": float(first), "tdsl": float(seconds), "kernels": int(kernels),
            "error": math.nan if any(map(math.isnan, errors)) else max(errors)}


def copy_bandwidth(device: str) -> float:
    source = torch.randn(1 << (28 if device == "cuda" else 25), device=device)
    target = torch.empty_like(source)
    return 2 * source.nbytes / timed(lambda: target.copy_(source), torch_wait(device))[1]


def measure(name: str, options: argparse.Namespace, bandwidth: float, recorded: dict[str, Row]) -> Row:
    work = WORKLOADS[name]
    inputs = work.inputs(Draw(options.device))
    outputs = as_tuple(torch_function(work, False)(*inputs))
    row: Row = {"family": work.family, "floor": sum(x.nbytes for x in (*inputs, *outputs)) / bandwidth}
    dtypes = [x.dtype for x in outputs]
    del outputs
    if name in recorded:
        # Cards of one model differ a little in bandwidth, and memory-bound times with it.
        scale = row["floor"] / recorded[name]["floor"] if work.family == "memory" else 1
        row |= {peer: scale * recorded[name][peer] for peer in PEERS}
    else:
        row |= time_peers(work, inputs, options.device)
    if options.tdsl:
        expected = reference(work, inputs)
        torch.cuda.empty_cache()
        try:
            row |= time_tdsl(options.tdsl, name, inputs, expected, dtypes, options.device)
            if not row["error"] <= work.tolerance:
                row["failure"] = f"wrong result: relative error {row['error']:.1e}"
            elif options.device == "cuda" and row["tdsl"] < 0.8 * row["floor"]:
                row["failure"] = "faster than memory allows: bench() skipped work"
        except (RuntimeError, ValueError, KeyError, subprocess.TimeoutExpired) as error:
            row["failure"] = str(error)
    torch.cuda.empty_cache()
    return row


def speedup(row: Row) -> float:
    return min(row[peer] for peer in PEERS) / row["tdsl"]


def show(name: str, row: Row, device: str) -> None:
    line = f"{name:19}" + "".join(f"{row[key] * 1e3:9.3f}" for key in ("floor", *PEERS))
    if "tdsl" in row:
        line += f" {row['tdsl'] * 1e3:8.3f}{speedup(row):8.2f}x{row['floor'] / row['tdsl']:7.0%}{row['kernels']:6}{row['tdsl_first'] * 1e3:8.0f}"
        if device == "cuda" and speedup(row) < TARGETS[name]:
            line += f"  below its target of {TARGETS[name]}x"
    print(line + ("  FAILED: " + row["failure"] if "failure" in row else ""), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--tdsl", help="the binary; leave out to time the peers alone")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--peers", action="store_true", help="time the peers now, even where they are recorded")
    parser.add_argument("--strict", action="store_true", help="fail when a target is missed")
    parser.add_argument("--json", help="write every figure to this file")
    options = parser.parse_args()

    card = torch.cuda.get_device_name() if options.device == "cuda" else "cpu"
    record = HERE / "recorded" / (card.replace(" ", "_") + ".json")
    recorded = json.loads(record.read_text())["rows"] if record.exists() and not options.peers else {}
    bandwidth = copy_bandwidth(options.device)
    print(f"{card}: copy {bandwidth / 1e9:.0f} GB/s; peers {'recorded' if recorded else 'timed now'}; times in ms")
    print(f"{'':19}    floor    eager  compile      jax     tdsl  vs best  floor  kern   first")
    rows: dict[str, Row] = {}
    for name in options.names:
        rows[name] = measure(name, options, bandwidth, recorded)
        show(name, rows[name], options.device)
        if options.json:
            Path(options.json).write_text(json.dumps({"card": card, "torch": torch.__version__, "jax": jax.__version__,
                                                      "bandwidth": bandwidth, "rows": rows}, indent=1))
    right = [row for row in rows.values() if "tdsl" in row and "failure" not in row]
    if right:
        print(f"{len(right)} of {len(rows)} right; geometric mean against the best peer "
              f"{statistics.geometric_mean(map(speedup, right)):.2f}x, worst {min(map(speedup, right)):.2f}x")
    return int(any("failure" in row or options.strict and speedup(row) < TARGETS[name] for name, row in rows.items()))


if __name__ == "__main__":
    sys.exit(main())
