"""The collective probe, on a fake NCCL whose ranks are real processes that share a file."""

import json
import os
import signal
import socket
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from collective_jobs import BRIEF, await_token, finished, job, nccl, started
from conftest import ROOT

SIX = ["all_reduce", "all_gather", "reduce_scatter", "alltoall", "sendrecv", "broadcast"]
SHORT = [*BRIEF, "--sweep=all_reduce:1KiB"]
WAIT = ["--wait=3s"]


def sweeps(sizes, ops=(*SIX, "reduce")):
    return [f"--sweep={op}:{sizes}" for op in ops]


def wrong(report, *keys):
    return {tuple(line[key] for key in keys) for line in report.having("wrong_rank")}


def assert_ranks_end(pids):
    def is_alive(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    until = time.monotonic() + 60
    while any(map(is_alive, pids)):
        assert time.monotonic() < until
        time.sleep(0.02)


def test_all_collectives_validate_over_three_nodes(tmp_path):
    report = job(nccl(tmp_path), *BRIEF, *sweeps("8,100,200KiB"), hosts="a,b,c")
    assert (report.status, report.faults, report.lines[-1]) == (0, [], {"end": "collective"})
    places = [(line["node"], line["gpu"], line["pci"]) for line in report.having("pid")]
    assert places == [(node, gpu, f"0000:{18 + gpu}:00.0") for node in "abc" for gpu in (0, 1)]
    assert [line["first_rank"] for line in report.having("first_rank")] == [0, 2, 4]
    # Six blocks, each a multiple of 16 bytes; and no row for a size that rounds to nothing.
    whole, blocks = [8, 100, 204800], [96, 204768]
    for op in [*SIX, "reduce"]:
        sizes = blocks if op in ("all_gather", "reduce_scatter", "alltoall") else whole
        places = ["out-of-place"] + ["in-place"] * (op not in ("alltoall", "sendrecv"))
        found = [(row["size"], row["buffers"]) for row in report.rows if row["op"] == op]
        assert found == [(size, place) for size in sizes for place in places]
    for row in report.rows:
        assert (row["wrong"], len(row["rank_us"]), len(row["iterations_us"])) == (0, 6, 3)
        assert row["checked"] >= 7 * row["size"] // 4
        assert row["mean_us"] == pytest.approx(sum(row["rank_us"]) / 6, abs=0.011)
    for member in report.members.values():
        assert (member.status, member.lines[0]["side"], member.rows) == (0, "member", [])
        assert "NCCL INFO Channel" in member.text
    assert list(tmp_path.iterdir()) == []


def test_with_no_options_it_sweeps_six_and_skips_what_does_not_fit(tmp_path):
    report = job(nccl(tmp_path, memory_mib=1), "--factor=64")
    assert [sweep["op"] for sweep in report.lines[0]["sweeps"]] == SIX
    assert {row["op"] for row in report.rows} == set(SIX)
    assert {line["size"] for line in report.having("skipped")} == {2 << 20, 128 << 20}
    assert (report.status, report.faults) == (0, [])


def test_repeats_ranges_and_more_iterations_than_events(tmp_path):
    args = ["--sweep=AllReduce:8..128,1KiB:2", "--factor=4", "--iterations=150", "--warmup=0"]
    rows = job(nccl(tmp_path), *args).rows[::2]
    assert [(r["repeat"], r["size"]) for r in rows] == [
        (repeat, size) for repeat in (1, 2) for size in (8, 32, 128, 1024)
    ]
    assert all(len(row["iterations_us"]) == 150 and min(row["iterations_us"]) > 0 for row in rows)


def test_the_command_reads_its_own_output(sd, tmp_path):
    result = sd("probe", "collective", "--json", *SHORT, env=nccl(tmp_path), status=0)
    runs = [json.loads(line) for line in result.stdout.splitlines()]
    assert {(run["status"], run["facts"]["transport"]) for run in runs} == {("ok", "local")}
    hooked = sd("probe", "collective", *SHORT, "--corrupt=1:input", env=nccl(tmp_path), status=1)
    assert "rank 1" in hooked.stdout


def test_the_output_of_a_real_gpu_is_read(sd):
    runs = sd.parse(ROOT / "tests/nccl/recorded/h200-two-ranks.txt")
    assert {(run["status"], run["facts"]["transport"]) for run in runs} == {("ok", "socket")}


def test_rccl_is_checked_without_a_kernel(tmp_path):
    env = nccl(tmp_path, ["rccl"], no_driver=1, dead_kernels=16, gpus=3)
    env["LD_LIBRARY_PATH"] += ":" + nccl(tmp_path, ["nvml"])["LD_LIBRARY_PATH"]
    report = job(env, *BRIEF, *sweeps("4KiB"), "--sweep=broadcast:2MiB", "--corrupt=2:result:9")
    assert report.having("library")[0]["library"] == "rccl"
    assert [line["pci"][5:7] for line in report.having("pci")] == ["18", "19", "1a"]
    assert wrong(report, "wrong_rank", "where", "count", "at") == {(2, "result", 1, 9)}
    assert wrong(report, "op") == {(op,) for op in SIX}


def test_a_spoiled_input_names_its_source(tmp_path):
    report = job(nccl(tmp_path, gpus=3), *BRIEF, *sweeps("1KiB"), "--corrupt=0:input:50")
    assert report.lines[0]["tampered"] is True
    for row in report.rows:
        lines = [line for line in report.having("wrong_rank") if line["op"] == row["op"]]
        lines = [line for line in lines if line["buffers"] == row["buffers"]]
        inputs = [(line["wrong_rank"], line["at"]) for line in lines if line["where"] == "input"]
        assert inputs == [(0, 50)]
        assert row["wrong"] == sum(line["count"] for line in lines) > 1


@pytest.mark.parametrize(
    ("fault", "rank", "ops", "victims"),
    [
        ("idle", 1, SIX, {1}),
        ("swap", 1, ["all_gather", "alltoall", "sendrecv", "broadcast"], {1}),
        ("omit", 1, ["all_reduce", "reduce_scatter", "all_gather"], {1}),
        ("stale", 0, SIX, {0, 1, 2}),
    ],
)
def test_a_collective_that_cheats_is_found_in_every_row(tmp_path, fault, rank, ops, victims):
    env = nccl(tmp_path, gpus=3, fault=fault, fault_ranks=rank)
    report = job(env, *BRIEF, *sweeps("1KiB", ops))
    assert "tampered" not in report.lines[0]
    assert {row["op"] for row in report.rows} == set(ops)
    assert all(row["wrong"] for row in report.rows)
    assert wrong(report, "wrong_rank", "where") == {(victim, "result") for victim in victims}


def test_data_of_the_last_pass_is_wrong_in_the_next(tmp_path):
    # Call 5 is the first check: before it come the start-up's, a trial, a barrier and one timed.
    env = nccl(tmp_path, fault="stale", fault_ranks=0, fault_call=6, call_us=400)
    args = ["--warmup=0", "--iterations=1", "--checks=2", "--sweep=sendrecv:1KiB"]
    (row,) = job(env, *args).rows
    assert (row["checked"], row["wrong"]) == (2048, 256)


@pytest.mark.parametrize(
    ("settings", "faults"),
    [
        ({"fault": "die", "fault_ranks": 2, "victim_error": 1}, [("died", "b", 2)]),
        ({"fault": "die", "fault_ranks": 1, "fault_call": 0}, [("died", "a", 1)]),
        ({"fault": "stop", "fault_ranks": "0,3"}, [("stalled", "a", 0), ("stalled", "b", 3)]),
        ({"fault": "kill-node", "fault_ranks": 2, "victim_error": 6}, [("died", "b", None)]),
        ({"fault": "stop-node", "fault_ranks": 2}, [("stalled", "b", None)]),
        ({"fault": "error", "fault_ranks": 3}, [("error", "b", 3)]),
        ({"fault": "error", "fault_nodes": "b"}, [("error", "b", None)]),
        # An error of the network, or one that all have, tells no culprit.
        ({"fault": "error", "fault_ranks": 3, "error": 6}, [("error", None, None)]),
        ({"fault": "error", "error": 5}, [("error", None, None)]),
        ({"jam_call": 3, "late_error": 6}, [("error", None, None)]),
        ({"jam_call": 3}, [("stalled", None, None)]),
        # Those that wait inside a call look like the one that is stuck there.
        ({"fault": "stuck", "fault_ranks": 1, "fault_call": 0}, [("stalled", None, None)]),
        ({"fault": "stuck", "fault_ranks": 1, "jam_call": 3}, [("stalled", "a", 1)]),
        ({"cuda_hang": 1}, [("stalled", "a", 1), ("stalled", "b", 3)]),
    ],
    ids=lambda value: "-".join(map(str, value.values())) if isinstance(value, dict) else "",
)
def test_only_those_at_fault_are_named(tmp_path, settings, faults):
    args = ["--sweep=all_reduce:1KiB", "--iterations=2"]
    report = job(nccl(tmp_path, **settings), *args, hosts="a,b", each=WAIT)
    assert (report.status, report.faults) == (1, faults)
    assert report.lines[-1] == {"end": "collective"}
    assert {line["node"] for line in report.having("log")} >= {"a"}
    if "node" not in settings.get("fault", ""):
        assert report.members["b"].status == 0
    assert_ranks_end([line["pid"] for line in report.having("pid")])


def test_a_node_that_never_joins_is_absent(tmp_path):
    report = job(nccl(tmp_path), *SHORT, hosts="a,b,c", absent="b", each=WAIT)
    assert (report.faults, report.members["c"].status) == ([("absent", "b", None)], 0)


def test_a_leader_that_nobody_reaches_blames_nobody(tmp_path):
    report = job(nccl(tmp_path), *SHORT, "--wait=1s", hosts="a,b,c", absent="b,c")
    assert report.faults == [("absent", None, None)]


def test_a_slow_run_is_no_hang(tmp_path):
    env = nccl(tmp_path, slow_nodes="b", slow_us=400_000)
    args = ["--sweep=sendrecv:8", "--warmup=0", "--iterations=9"]
    report = job(env, *args, hosts="a,b", each=[*WAIT, "--ranks=1"])
    assert (report.faults, report.rows[0]["timed_apart"]) == ([], False)
    assert report.rows[0]["rank_us"][1] >= 400_000


def test_ranks_die_with_their_supervisor(tmp_path):
    with started(nccl(tmp_path, jam_call=3), *SHORT) as process:
        lines = [json.loads(process.stdout.readline()) for _ in range(5)]
        pids = [line["pid"] for line in lines if "pid" in line]
        os.kill(pids[0], signal.SIGSTOP)
    assert len(pids) == 2
    assert_ranks_end(pids)


def test_strangers_do_not_disturb_a_job(tmp_path):
    with ExitStack() as stack:

        def intrude(token):
            for words in [
                b"",
                b"GET / HTTP/1.1\r\n" * 9,
                b'{"position": 1, "version": 1}\n' * 2,
            ] * 30:
                stranger = socket.create_connection(("127.0.0.1", int(token.split(",")[0])))
                stack.enter_context(stranger).sendall(words)

        report = job(nccl(tmp_path), *SHORT, hosts="a,b", meanwhile=intrude)
    assert (report.status, report.faults, len(report.rows)) == (0, [], 2)


def test_a_member_with_no_place_is_refused_and_one_whose_leader_goes_ends(tmp_path):
    env = nccl(tmp_path, jam_call=3)
    with started(env, "--hosts=a,b", "--serve", "--bind=127.0.0.1", *SHORT) as leader:
        token, _ = await_token(leader)
        with started(env, f"--connect={token}", "--position=2") as stray:
            assert "no such position" in finished(stray).lines[-1]["error"]
        with started(env, f"--connect={token}", "--position=1") as member:
            assert any(b"startup_us" in line for line in leader.stdout)
            leader.kill()
            report = finished(member)
    assert (report.status, report.lines[-1]) == (1, {"error": "the first node has gone"})


@pytest.mark.parametrize(
    ("settings", "args", "hosts", "reason"),
    [
        ({"gpus": 1}, [], "a", "needs two ranks"),
        ({"gpus": 0}, [], "a", "offers no GPU"),
        ({}, ["--ranks=3"], "a", "2 GPUs for 3 ranks"),
        ({"nodes_apart": 0}, [], "a,b", "two ranks on one GPU"),
        ({"no_driver": 1}, [], "a", "no RCCL"),
        ({"lost": 1}, [], "a", "GPU 1: GPU is lost"),
        ({"hidden": 1}, [], "a", "does not offer GPU 1"),
        ({"no_context": 0}, [], "a,b", "in the call 'retain'"),
        ({"dead_kernels": 1}, [], "a", "rank 1: its check found 0 wrong"),
        ({}, ["--corrupt=2:input"], "a", "no rank 2"),
        ({"usable_percent": 10}, ["--sweep=reduce:16MiB"], "a", "in the call 'allocate'"),
    ],
)
def test_what_cannot_be_tested_is_skipped(tmp_path, settings, args, hosts, reason):
    report = job(nccl(tmp_path, **settings), *SHORT, *args, hosts=hosts)
    assert reason in report.having("skipped")[0]["skipped"]
    assert (report.status, report.faults, report.rows) == (0, [], [])


def test_a_forced_algorithm_that_nccl_refuses_is_no_fault(sd, tmp_path):
    report = job({**nccl(tmp_path), "NCCL_ALGO": "tree"}, *SHORT, "--sweep=all_gather:1KiB")
    assert "NCCL_ALGO is set to tree" in report.having("skipped")[0]["skipped"]
    assert report.faults == []
    runs = sd.parse("-", stdin=report.text.encode())
    assert [run["status"] for run in runs if run["facts"]["op"] == "all_gather"] == ["incomplete"]


def test_sharp_is_off_where_nccl_disables_it(sd, tmp_path):
    report = job({**nccl(tmp_path, gpus=2), "NCCL_COLLNET_ENABLE": "1"}, *SHORT)
    assert {run["facts"]["sharp"] for run in sd.parse("-", stdin=report.text.encode())} == {"off"}


def test_shared_gpus_and_settings(tmp_path):
    env = {**nccl(tmp_path, gpus=1), "NCCL_ALGO": "tree", "NCCL_DEBUG": "WARN"}
    report = job(env, *SHORT, "--share-gpus", "--ranks=3")
    assert [line["gpu"] for line in report.having("pid")] == [0, 0, 0]
    settings = report.having("settings")[0]["settings"]
    assert (settings["NCCL_ALGO"], "NCCL_DEBUG" in settings) == ("tree", False)
    logs = {line["log"].partition("INFO ")[2]: line["count"] for line in report.having("log")}
    assert logs["NCCL_ALGO set by environment to tree"] == 3
    assert [count for text, count in logs.items() if "via NET/Socket" in text] == [6]
    assert any(text.startswith("AllReduce: 1024 Bytes -> Algo TREE") for text in logs)
    assert not any("HOSTID" in text or "IFNAME" in text or " 4 Bytes" in text for text in logs)


def test_a_long_log_is_cut_but_loses_no_channel(tmp_path):
    report = job(nccl(tmp_path, chatter=5000, socket_nodes="b"), *SHORT, hosts="a,b")
    paths = {(line["node"], line["log"].partition(" via ")[2]) for line in report.having("log")}
    assert paths >= {("a", "NET/IB/0/GDRDMA"), ("a", "P2P/CUMEM"), ("b", "NET/Socket/0")}
    assert len(report.text) < 80_000 and "lines are left out" in report.text


def test_ports_show_their_growth_in_bytes(sd, tmp_path):
    def count(value):
        for device, sent, received in [
            ("mlx5_0", "counters/port_xmit_data", "counters/port_rcv_data"),
            ("efa_0", "hw_counters/tx_bytes", "hw_counters/rx_bytes"),
        ]:
            sd.write(f"sys/class/infiniband/{device}/ports/1/{sent}", f"{value}\n")
            sd.write(f"sys/class/infiniband/{device}/ports/1/{received}", f"{2 * value}\n")

    count(100)
    with started(nccl(tmp_path, jam_call=3), *SHORT, f"--root={tmp_path}") as process:
        lines = [json.loads(process.stdout.readline()) for _ in range(5)]
        count(150)
        os.kill(lines[2]["pid"], signal.SIGKILL)
        ports = finished(process).having("port")
    assert {(p["port"], p["sent_bytes"], p["received_bytes"]) for p in ports} == {
        ("mlx5_0:1", 200, 400),
        ("efa_0:1", 50, 100),
    }


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--sweep=all_reduce", "OP:SIZES"),
        ("--sweep=gather:8", "the collective is all_reduce"),
        ("--sweep=all_reduce:1MiB..8", "must rise"),
        ("--sweep=all_reduce:8,8", "must rise"),
        ("--sweep=all_reduce:2TiB", "1 TiB"),
        ("--sweep=all_reduce:8:0", "REPEATS"),
        ("--checks=0", "--checks is a whole number"),
        ("--corrupt=1:both", "RANK:input"),
        ("--hosts=a,b", "--serve"),
        ("--position=1", "--connect"),
        ("--connect=x --position=1", "after `ready`"),
        ("--connect=x --warmup=1", "for the first node"),
    ],
)
def test_bad_options_are_refused(sd, args, message):
    assert message in sd("probe", "collective", *args.split(), status=2).stderr
