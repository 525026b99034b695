"""Jobs of the collective probe on a fake NCCL, whose nodes are all this machine.

`nccl(folder, **settings)` is the environment; each setting becomes FAKE_SETTING. The same one
serves all nodes of a stage, since the fake knows a node by the name that --hosts gives it. NODES
and RANKS are lists between commas.

    gpus=2                      of each node; nodes_apart=0 makes them the same GPUs on all
    call_us=N                   every call takes so much longer
    slow_nodes=NODES            their calls take slow_us (20000) longer still
    network=NET/IB/0/GDRDMA     what the log shows between nodes; inside one it shows P2P
    socket_nodes=NODES          those show NET/Socket, as all do with --share-gpus
    nvls=1                      the log shows NVLS
    fault=KIND                  at call fault_call (3; 0 is the start-up) and from then on, in
                                fault_ranks or fault_nodes (all):
        die, stop, stuck        the rank is killed, stopped, or never returns
        kill-node, stop-node    its supervisor is
        error                   the call returns `error` (1, a GPU's)
        slow                    as slow_nodes
        idle, stale, swap, omit it receives nothing, sends old data, takes two ranks for each
                                other, or leaves the last rank out
    hold=FILE                   1.2 s after the first, calls wait while it exists, and put a byte in
    victim_error=N              what a call returns when a peer is dead
    jam_call=N                  from this call on, calls return and their GPU never finishes;
                                late_error=N is then the communicator's error
"""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager

from conftest import EXECUTABLE, SANITIZERS
from fakes import fake

BRIEF = ["--warmup=1", "--iterations=3"]


def nccl(folder, libraries=("nvml", "cuda", "nccl"), **settings):
    usual = {"folder": folder, "nodes_apart": 1, "real_clock": 1, "memory_mib": 64}
    return fake(*libraries, **{**usual, **settings})


class Report:
    """The output of one node."""

    def __init__(self, text, status):
        self.text, self.status = text, status
        self.lines = [json.loads(line) for line in text.splitlines() if line.startswith("{")]

    def having(self, *keys):
        return [line for line in self.lines if all(key in line for key in keys)]

    @property
    def rows(self):
        return self.having("mean_us")

    @property
    def faults(self):
        return [(f["fault"], f.get("node"), f.get("rank")) for f in self.having("fault")]


@contextmanager
def started(env, *args):
    command = [EXECUTABLE, "probe", "collective", "--raw", *args]
    env = {**os.environ, **SANITIZERS, **env}
    # Unbuffered, so that reading one line takes no more from the pipe.
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(process, before=""):
    text = process.communicate(timeout=120)[0].decode()
    return Report(before + text, process.returncode)


def await_token(leader):
    """Its token, and what it printed up to there."""
    text = leader.stdout.readline().decode() + leader.stdout.readline().decode()
    return text.split("\nready ")[1].strip(), text


def job(env, *args, hosts="a", each=(), absent="", meanwhile=None):
    """The leader's report. `each` are options for all nodes, `meanwhile` gets the token before
    the members start, and the members that end by themselves are in `.members`."""
    names = hosts.split(",")
    serve = ["--serve", "--bind=127.0.0.1"] if names[1:] else []
    with ExitStack() as stack:
        leader = stack.enter_context(started(env, f"--hosts={hosts}", *serve, *each, *args))
        token, text = await_token(leader) if serve else (None, "")
        if meanwhile:
            meanwhile(token)
        members = {
            name: stack.enter_context(started(env, f"--connect={token}", f"--position={i}", *each))
            for i, name in enumerate(names)
            if i and name not in absent.split(",")
        }
        report = finished(leader, text)
        silent = [node for kind, node, rank in report.faults if (kind, rank) == ("stalled", None)]
        report.members = {
            name: finished(member) for name, member in members.items() if name not in silent
        }
    return report
