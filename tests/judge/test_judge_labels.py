"""Labels supplied for loose files, and the list of files."""

import pytest
from judging import FLOOR, FOUR_NODES, arguments, contract, decide, fleet, judge, row

from logs import nccl_log, perftest_log

PORTS = contract(
    "metric: rdma.bandwidth, each: port, min: 390 Gb/s", 'cluster: {nodes: "n[1-2]", rails: 1}'
)


def test_a_supplied_label_counts_and_shows_as_asserted(sd):
    verdict = judge(sd, contract(FLOOR), nccl_log(named=False), args=["--set", "op=all_reduce"])
    assert verdict["verdict"] == "accept"
    assert verdict["files"][0]["asserted"] == {"op": "all_reduce"}


@pytest.mark.parametrize(
    ("run", "setting"), [({"op": "all_gather"}, "op=all_reduce"), ({"gpus": 4}, "ranks=16")]
)
def test_a_supplied_label_never_overrides_a_log(sd, run, setting):
    assert decide(sd, contract(FLOOR), nccl_log(**run), args=["--set", setting]) == "hold"


@pytest.mark.parametrize(
    ("result", "setting"),
    [
        ({"node": "n1"}, "node=n2"),
        ({"node": "n1"}, "hosts=n[1-4]"),
        ({"node": "n1"}, "peer=n2"),
        ({"hosts": "n1"}, "node=n2"),
    ],
)
def test_supplied_hosts_do_not_widen_a_result(sd, result, setting):
    text = contract("metric: gpu.count, equals: 2, each: node", FOUR_NODES)
    verdict = judge(sd, text, [row("gpu.count", 2, **result)], args=["--set", setting])
    assert verdict["gate"]["g"]["missing"] == ["n2", "n3", "n4"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--set", "op=all_reduce"], "cannot be all_reduce"),
        (["--set", "transport=rdma"], "transport cannot be asserted"),
        (["--set", " Transport=rdma"], "transport cannot be asserted"),
        (["--label-from", "f{transport}"], "transport cannot be asserted"),
        (["--labels", "transport.csv"], "transport cannot be asserted"),
        (["--set", "validated=true"], "validated cannot be asserted"),
        (["--set", "op"], "a name and a value"),
        (["--label-from", "{node"], "a pattern has"),
        (["--label-from", "{node}.txt"], "fits the end of no file"),
        (["--labels", "lost.csv"], "lost.csv:2: no file that was given ends in 'gone.log'"),
        (["--at", "2027-02-30"], "takes a date"),
    ],
)
def test_refused(sd, args, message):
    sd.write("transport.csv", "file,transport\nf0,rdma\n")
    sd.write("lost.csv", "file,node\ngone.log,n1\n")
    files = arguments(sd, contract(FLOOR), nccl_log(op="all_gather", named=False))
    result = sd("judge", *files, *args, status=2)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("how", [["--label-from", "{node}/rail{rail}.log"], ["--labels", "l.csv"]])
@pytest.mark.parametrize(("psn", "missing"), [(2, []), (1, ["n2 rail 0"])])
def test_labels_for_each_file_cannot_make_a_copy_count(sd, how, psn, missing):
    sd.write("vendor/n1/rail0.log", perftest_log())
    sd.write("vendor/n2/rail0.log", perftest_log(psn=psn))
    sd.write("l.csv", "File;Node;Rail\r\nn1/rail0.log;n1;0\r\nn2\\rail0.log;n2;0\r\n")
    verdict = sd.judge("--contract", sd.write("c.yaml", PORTS), *how, "vendor")
    assert verdict["gate"]["g"]["missing"] == missing
    assert verdict["verdict"] == ("hold" if missing else "accept")


def test_every_file_is_accounted_for(sd):
    verdict = judge(sd, contract(FLOOR), nccl_log(), nccl_log(), fleet(1), "Dear buyer,\n")
    uses = [file["use"] for file in verdict["files"]]
    assert uses == ["used", "duplicate", "unused", "unrecognised"]


def test_standard_input(sd):
    text = sd.write("c.yaml", contract(FLOOR))
    verdict = sd.judge("--contract", text, "-", stdin=nccl_log(439).encode())
    assert verdict["gate"]["g"]["failures"][0]["file"] == "(standard input)"


def test_colour_codes_are_no_part_of_a_label_or_a_listed_node(sd):
    table = sd.write("l.csv", "\x1b[1mfile,node\x1b[0m\nf0,\x1b[31mn2\x1b[0m\n")
    text = contract("metric: site.x, min: 2", FOUR_NODES)
    verdict = judge(sd, text, [row("site.x", 1, "count")], args=["--labels", table])
    assert verdict["nodes_with_findings"] == ["n2"]
    nodes = "@" + sd.write("nodes", "\x1b[32mn1\x1b[0m\nn2\n")
    assert '"n1"' in sd("plan", "--json", "--nodes", nodes, "--rails", 1, status=0).stdout


def test_a_pattern_of_many_parts_gives_up_on_a_long_name(sd):
    name = sd.write("a" * 200, "metric,value,unit\nrdma.bandwidth,1,Gb/s\n")
    result = sd("parse", "--label-from", "{node}" + "*a" * 7 + "b", name, status=2)
    assert "fits the end of no file's path" in result.stderr
