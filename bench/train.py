"""The reference job's MFU, and what its recording costs beside a bare loop, on GPU 0.

Usage: python bench/train.py [--cpu] [--peak TFLOPS] [--steps N] [--rounds N] [--folder PATH]
       python bench/train.py --fsdp2 [--cpu] --folder PATH
Run it with a Python that has PyTorch. --cpu trains the tiny model, to check this script.
--fsdp2 runs two NCCL ranks, on one GPU if need be, resumes them, and leaves traces in the folder.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import ROOT, conclude

Event = dict[str, Any]
JOB = ROOT / "workloads" / "train"
WARMUP = 15
MOST_COST = 0.02
H100_BF16_TFLOPS = 989


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def launch(settings: dict[str, Any], ranks: int = 1) -> list[Event]:
    command = [sys.executable, "-B", str(JOB / "main.py"), json.dumps(settings)]
    shared = {"WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks, "MASTER_PORT": free_port()}
    with tempfile.TemporaryFile("a+") as output:
        processes = []
        for rank in range(ranks):
            place = {**shared, "RANK": rank, "LOCAL_RANK": rank, "MASTER_ADDR": "127.0.0.1"}
            environment = {**os.environ, **{name: str(value) for name, value in place.items()}}
            processes.append(subprocess.Popen(command, env=environment, stdout=output))
        statuses = [process.wait() for process in processes]
        output.seek(0)
        events = [json.loads(line) for line in output]
    if any(statuses):
        sys.exit(f"the ranks ended with {statuses}: {named(events, 'fault')}")
    return events


def named(events: list[Event], name: str, rank: int | None = None) -> list[Event]:
    return [each for each in events if each["train"] == name and rank in (None, each["rank"])]


def bare_loop(source: str) -> None:
    """The job's model and optimizer on one preloaded batch: no loader, timer, hook or event."""
    sys.path.insert(0, str(JOB))
    import torch
    from optimizer import Optimizer
    from parallel import Network
    from ranks import Ranks
    from settings import Place, parse

    settings = parse(source)
    ranks = Ranks(settings, Place(0, 1, 0, 1))
    network = Network(settings, ranks)
    optimizer = Optimizer(network.weights, settings.shape)
    size = (settings.micro_batch, settings.sequence + 1)
    samples = torch.randint(settings.shape.vocabulary, size, device=ranks.device)

    def seconds_a_step(steps: int) -> float:
        began = time.perf_counter()
        for _ in range(steps):
            network.module(samples).backward()
            gradients = optimizer.gradients()
            optimizer.update(gradients, torch.nn.utils.get_total_norm(gradients))
        if ranks.on_gpu:
            torch.cuda.synchronize()
        return (time.perf_counter() - began) / steps

    seconds_a_step(WARMUP)
    print(seconds_a_step((settings.steps or 0) - WARMUP), flush=True)
    os._exit(0)


def bare_seconds(settings: dict[str, Any]) -> float:
    command = [sys.executable, "-B", __file__, "--bare", json.dumps(settings)]
    return float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()[-1])


def compare(settings: dict[str, Any], steps: int, rounds: int, peak: float) -> None:
    settings = {**settings, "steps": WARMUP + steps, "warmup": WARMUP}
    launch({**settings, "prepare": True})
    bare, recorded = [], []
    for _ in range(rounds):
        bare.append(bare_seconds(settings))
        events = launch(settings)
        timed = [step for step in named(events, "step") if not step["warmup"]]
        recorded.append(statistics.mean(step["seconds"] for step in timed))
    ready, first, last = named(events, "ready")[0], named(events, "step")[0], timed[-1]
    fields = named(events, "manifest")[0]["fields"]
    print(f"{fields['model']} on {ready['accelerator']}, PyTorch {fields['torch']}")
    for name, times in (("bare loop", bare), ("job", recorded)):
        rate = last["tokens"] / statistics.median(times)
        mfu = rate * ready["flops_per_token"] / (peak * 1e12)
        each = " ".join(f"{seconds * 1000:.2f}" for seconds in times)
        share = "" if settings["device"] == "cpu" else f", MFU {mfu:.1%} of {peak:g} TFLOP/s"
        print(f"{name}: {each} ms a step, {rate:,.0f} tokens/s{share}")
    cost = statistics.median(recorded) / statistics.median(bare) - 1
    print(f"loader and recording: {cost:+.2%}; loss {first['loss']:.3f} to {last['loss']:.3f}")
    if settings["device"] != "cpu":
        conclude({f"loader and recording cost under {MOST_COST:.0%}": cost < MOST_COST})


def two_sharded_ranks(settings: dict[str, Any]) -> None:
    settings = {**settings, "parallel": "fsdp2", "share_gpus": True, "micro_batch": 4, "steps": 16}
    launch({**settings, "prepare": True}, 2)
    first = launch({**settings, "save_every": 10, "save_mode": "async", "trace_steps": 3}, 2)
    second = launch(settings, 2)
    for rank in range(2):
        saved, restored = named(first, "save", rank), named(second, "restore", rank)
        if not saved or saved[0]["state"] != restored[0]["state"]:
            sys.exit(f"rank {rank} saved {saved} and restored {restored}")
    unbroken = {step["step"]: step["loss"] for step in named(first, "step")}
    gap = max(abs(step["loss"] - unbroken[step["step"]]) for step in named(second, "step"))
    print(f"loss {unbroken[1]:.3f} to {unbroken[16]:.3f}; restored, and then within {gap:.2g}")
    print("shakedown trace", *sorted(profile["file"] for profile in named(first, "profile")))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--fsdp2", action="store_true")
    parser.add_argument("--peak", type=float, default=H100_BF16_TFLOPS)
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--bare", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.bare:
        bare_loop(args.bare)
    if args.fsdp2 and not args.folder:
        parser.error("--fsdp2 needs a --folder for its traces")
    if args.steps < 1 or args.rounds < 1:
        parser.error("--steps and --rounds start at 1")
    with tempfile.TemporaryDirectory() as scratch:
        parent = args.folder or Path(scratch)
        parent.mkdir(parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(prefix="train-", dir=parent)
        settings = {"folder": folder, "device": "cpu" if args.cpu else "cuda", "tokens": 1 << 20}
        if args.fsdp2:
            two_sharded_ranks(settings)
        else:
            compare(settings, args.steps, args.rounds, args.peak)


if __name__ == "__main__":
    main()
