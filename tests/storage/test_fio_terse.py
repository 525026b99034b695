"""fio's terse output."""

import json
import subprocess

import pytest

from peer_runs import FIO, needs_fio
from recorded import measured

DISK = ";vda;0;9;0;0;0;0;0;1.00%"


def side(kib_a_second):
    tails = ["50.000000%=2000", "99.000000%=9000"] + ["0%=0"] * 18
    moved = [kib_a_second * 10, kib_a_second, kib_a_second // 1024, 10000 * bool(kib_a_second)]
    return moved + [0] * 8 + tails + [0] * 6 + ["0.0%", 0, 0]


def line(name="w", error=0, sides=(0, 1 << 20), end=DISK):
    head = [3, "fio-3.33", name, 0, error]
    usage = ["1.0%", "2.0%", 0, 0, 7] + ["0.0%"] * 29
    return ";".join(map(str, sum(map(side, sides), head) + usage)) + end + "\n"


def test_each_job_is_a_run_whose_cache_is_unknown(sd):
    write, read = sd.parse(sd.write("log", line() + line("r", sides=(1 << 21, 0))))
    assert (write["status"], write["facts"]["job"], read["facts"]["job"]) == ("ok", "w", "r")
    assert measured(write, "storage.write") == [pytest.approx(2**30 / 1e9)]
    assert measured(read, "storage.read") == [pytest.approx(2**31 / 1e9)]
    assert measured(write, "storage.latency", percentile=99) == [9]
    sd.write("c.yaml", "version: 1\ngates: [{id: g, metric: storage.write, min: 1 GB/s}]")
    assert sd.judge("--contract=c.yaml", "log")["verdict"] == "hold"
    assert sd.judge("--contract=c.yaml", "--set=page_cache=excluded", "log")["verdict"] == "accept"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (line(error=5), "failed"),
        (line(end=DISK + ";3;5"), "failed"),
        (line(end=";0;0;a description"), "ok"),
        (line()[:-60], "incomplete"),
        (line() + line("r")[:200], "incomplete"),
        (line() + line(), "incomplete"),
        (line(sides=[1 << 20]), "incomplete"),
        (line(sides=[0, 1 << 20, 1 << 20]), "incomplete"),
        ("fio: terminating on signal 2\n" + line(), "incomplete"),
    ],
    ids=["error", "tolerated", "none", "cut", "second-cut", "twice", "mixed", "both", "stopped"],
)
def test_status(sd, text, status):
    assert {run["status"] for run in sd.parse(sd.write("log", text))} == {status}


@needs_fio
@pytest.mark.parametrize("version", [3, 4, 5])
def test_it_agrees_with_the_json_of_the_same_execution(sd, version):
    job = "--name=a --rw=rw --size=1M --bs=4k --rate=20m --output-format=terse,json"
    command = [FIO, *job.split(), f"--terse-version={version}"]
    both = subprocess.run(command, cwd=sd.folder, capture_output=True, check=True).stdout.decode()
    (terse,) = (text for text in both.splitlines() if text.startswith(f"{version};fio-"))
    (own,) = json.loads(both.replace(terse, ""))["jobs"]
    (run,) = sd.parse(sd.write("log", terse))
    assert run["status"] == "ok"
    for way in ("read", "write"):
        assert measured(run, f"storage.{way}") == [
            pytest.approx(own[way]["bw"] * 1024e-9, abs=2e-6)
        ]
    assert len(sd.parse(sd.write("log", both.encode()))) == 1
