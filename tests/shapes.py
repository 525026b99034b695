"""Builds tasks of any shape for shakedown-shapes, whose storage stage runs what a test gives it."""

import json
import time

import pytest

from conftest import EXECUTABLE

PROGRAM = EXECUTABLE.parent / "shakedown-shapes"
RESULT = "printf 'metric,value,unit\\nstorage.write,2,GB/s\\n'"


def member(node, script=RESULT, *args, **more):
    """A shell script on a node. Its output is the measurement CSV unless `tool` is None."""
    return {"node": node, "argv": ["sh", "-c", script, "sh", *args], "tool": "csv", **more}


def task(name, *members, **more):
    return {"name": name, "members": members, **more}


def on_each(nodes, name="write", **scripts):
    """A step with a task for each node: a passing result, or that node's own script."""
    return [task(f"{name} {node}", member(node, scripts.get(node, RESULT))) for node in nodes]


def prepare(sd, nodes, *steps, each=True, more=""):
    """Write a contract and its steps. Returns the arguments of `run`, and its environment."""
    if not PROGRAM.exists():
        pytest.skip("shakedown-shapes is built with -DSHAKEDOWN_TESTS=ON")
    gate = {"id": "write", "metric": "storage.write", "min": "1 GB/s"}
    gates = json.dumps([{**gate, "each": "node"} if each else gate])
    cluster = json.dumps({"nodes": list(nodes)})
    sd.write("c.yaml", f"version: 1\ncluster: {cluster}\ngates: {gates}\n{more}\n")
    sd.write("steps.json", json.dumps(steps))
    return ["--contract", "c.yaml", "--out", "ev"], {"SHAPES": str(sd.folder / "steps.json")}


def wait_for(condition, limit_s=90):
    give_up = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.05)
    return result


def journal(sd, folder="ev"):
    path = sd.folder / folder / "journal.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def left_out(verdict):
    """Each node that a verdict names as left out, with the reason."""
    notes = [note for note in verdict["notes"] if note["kind"] == "leave-out"]
    return {note["nodes"][0]: note["text"] for note in notes}


def raw(sd, node, folder="ev"):
    """All that a node printed in the storage stage."""
    paths = sorted((sd.folder / folder).glob(f"storage/*/raw/{node}.log"))
    return "".join(path.read_text() for path in paths)
