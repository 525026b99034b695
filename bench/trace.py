#!/usr/bin/env python3
"""Speed and memory of reading a large trace of PyTorch Profiler, plain and as gzip.

Usage: bench/trace.py build/shakedown [--gigabytes 1]

The trace is generated in a temporary folder, laid out as the profiler writes it: the host's
operators first, then each launch with its kernel and their flow arrows.
"""

import argparse
import gzip
import json
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import conclude, measure

LEAST_MB_S = 150
MOST_MEMORY_SHARE = 0.1
REPEATS = 5

# A step waits for its batch, and then runs a kernel in each slot. Every BUCKET slots, a collective
# starts with the slot and ends with it, so its kernel hides a part of it.
ORIGIN_NS = 1_716_423_322_000_000_123
INPUT_NS, SLOT_NS, SLOTS, BUCKET = 2_000_000, 100_000, 1000, 100
STEP_NS = INPUT_NS + SLOTS * SLOT_NS
OPERATORS = ["aten::linear", "aten::matmul", "aten::t", "aten::transpose", "aten::as_strided"]
KERNELS = [
    "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x256x64_warpgroupsize2x1x1_execute_kernel",
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<c10::BFloat16>, "
    "std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<c10::BFloat16>, "
    "std::array<char*, 3ul>)",
]
COLLECTIVE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
HOST, STREAM = '"pid": 291024, "tid": 291024', '"pid": 0, "tid": 7'


def microseconds(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03}"


def event(category: str, name: str, place: str, start: int, length: int, args: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {place},\n'
        f'    "ts": {microseconds(start)}, "dur": {microseconds(length)},\n'
        f'    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def arrow(phase: str, number: int, place: str, time: int) -> str:
    return (
        f'  {{\n    "ph": "{phase}", "id": {number}, {place}, "ts": {microseconds(time)},\n'
        '    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  },\n'
    )


def call(name: str, number: int, time: int) -> str:
    args = f'"External id": {number}, "cbid": 211, "correlation": {number}'
    return event("cuda_runtime", name, HOST, time, 4_321, args)


def launch(name: str, number: int, start: int, length: int) -> str:
    args = (
        f'"External id": {number}, "queued": 0, "device": 0, "context": 1, "stream": 7, '
        f'"correlation": {number}, "registers per thread": 168, "shared memory": 49152, '
        '"blocks per SM": 1.939394, "warps per SM": 23.272728, "grid": [256, 1, 1], '
        '"block": [384, 1, 1], "est. achieved occupancy %": 19'
    )
    return (
        event("kernel", name, STREAM, start, length, args)
        + arrow("f", number, STREAM, start)
        + call("cudaLaunchKernel", number, start - 9_000)
        + arrow("s", number, HOST, start - 9_000)
    )


def kernel_lengths(step: int) -> list[int]:
    rng = random.Random(step)
    return [rng.randrange(5_000, 95_000) for _ in range(SLOTS)]


def host_events(step: int) -> Iterator[str]:
    start = ORIGIN_NS + step * STEP_NS
    loader = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
    yield event("user_annotation", f"ProfilerStep#{step}", HOST, start, STEP_NS, '"Ev Idx": 0')
    yield event("user_annotation", loader, HOST, start, INPUT_NS, '"Ev Idx": 1')
    for slot in range(SLOTS):
        time = start + INPUT_NS + slot * SLOT_NS - 20_000
        for depth, name in enumerate(OPERATORS):
            number = (step * SLOTS + slot) * len(OPERATORS) + depth
            args = f'"External id": {number},"Record function id": 0, "Ev Idx": {number}'
            yield event("cpu_op", name, HOST, time + depth * 1_111, 30_000 - depth * 4_007, args)


def device_events(step: int) -> Iterator[str]:
    for slot, length in enumerate(kernel_lengths(step)):
        start = ORIGIN_NS + step * STEP_NS + INPUT_NS + slot * SLOT_NS
        number = (step * SLOTS + slot) * 4
        for extra in (0, 1):
            yield call("cudaStreamIsCapturing", number + extra, start - 19_000 + extra * 5_000)
            yield arrow("f", number + extra, HOST, start - 19_000 + extra * 5_000)
        yield launch(KERNELS[slot % 2], number + 2, start, length)
        if slot % BUCKET == 0:
            yield launch(COLLECTIVE, number + 3, start, SLOT_NS)


def generate(path: Path, size: float) -> int:
    """Returns the number of steps."""
    steps = int(size / sum(map(len, [*host_events(0), *device_events(0)]))) + 1
    with open(path, "w") as out:
        out.write('{\n  "distributedInfo": {"rank": 0, "world_size": 8},\n  "traceEvents": [\n')
        for part in (host_events, device_events):
            for step in range(steps):
                out.writelines(part(step))
        out.write('  {"name": "Record Window End", "ph": "i"}\n  ]\n}\n')
    return steps


def check(output: str, steps: int) -> None:
    found = json.loads(output)
    lengths = [kernel_lengths(step) for step in range(steps)]
    wanted_ns = {
        "compute_us": sum(map(sum, lengths)),
        "exposed_comm_us": sum(SLOT_NS - n for step in lengths for n in step[::BUCKET]),
        "input_wait_us": steps * INPUT_NS,
    }
    for key, wanted in wanted_ns.items():
        if round(found[key] * 1000) != wanted or len(found["steps"]) != steps:
            sys.exit(f"{key} is {found[key]}, and should be {microseconds(wanted)}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Read a large profiler trace.")
    parser.add_argument("executable", type=Path)
    parser.add_argument("--gigabytes", type=float, default=1)
    args = parser.parse_args()
    targets = {}
    with tempfile.TemporaryDirectory() as name:
        plain, packed = Path(name) / "trace.json", Path(name) / "trace.json.gz"
        steps = generate(plain, args.gigabytes * 1e9)
        with open(plain, "rb") as source, gzip.open(packed, "wb", compresslevel=6) as target:
            shutil.copyfileobj(source, target)
        size = plain.stat().st_size
        for path in (plain, packed):
            cost = measure(
                [args.executable.resolve(), "trace", "--json", path], path.parent, REPEATS
            )
            check(cost.output, steps)
            seconds, peak = cost.cpu_seconds, cost.mib * 2**20
            rate = size / 1e6 / seconds
            print(
                f"{path.name:14}{path.stat().st_size / 1e6:6.0f} MB, {steps} steps: "
                f"{seconds:5.2f} CPU s, {rate:4.0f} MB/s of JSON, "
                f"{peak / 1e6:.0f} MB of memory ({peak / size:.1%})"
            )
            targets[f"{path.name} at {LEAST_MB_S} MB/s"] = rate >= LEAST_MB_S
            targets[f"{path.name} in {MOST_MEMORY_SHARE:.0%} of the JSON's size"] = (
                peak <= size * MOST_MEMORY_SHARE
            )
    conclude(targets)


if __name__ == "__main__":
    main()
