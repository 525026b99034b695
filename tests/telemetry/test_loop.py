"""The collective probe's --loop, on a fake NCCL."""

import pytest

from collective_jobs import BRIEF, job, nccl

SMALL = ["--sweep=all_reduce:4KiB", *BRIEF]


def test_short_passes_are_folded_and_the_transport_is_shown_first(sd):
    env = nccl(sd.folder, gpus=1, call_us=2000, network="NET/IB/0/GDRDMA")
    report = job(env, *SMALL, "--loop=1.2", hosts="a,b")
    passes = report.having("pass")
    assert report.status == 0 and 1 <= len(passes) <= 2 and not report.having("op")
    assert passes[-1]["pass"] == sum(line["passes"] for line in passes)
    assert sum(line["took"] for line in passes) >= 1199
    for line in passes:
        assert (line["size"], line["wrong"]) == (4096, 0) and line["last_share"] >= 50
        assert line["checked"] == line["passes"] * 2 * 2 * 1024 and line["mean_us"] >= 2000
    before = report.lines[: report.lines.index(passes[0])]
    assert {line["node"] for line in before if "via NET/IB" in line.get("log", "")} == {"a", "b"}
    here = report.having("hostname")[0]
    report.text = report.text.replace(here["boot_id"], "another machine", 1)
    (run,) = sd.parse(sd.write("whole", report.text))
    assert run["status"] == "ok"
    assert "collective.busbw" in [each["metric"] for each in run["measurements"]]
    rest = [line for line in report.text.splitlines() if not line.startswith('{"pass"')]
    assert sd.parse(sd.write("rest", "\n".join(rest)))[0]["status"] == "ok"
    cut = report.text[: report.text.index('{"end"')]
    assert sd.parse(sd.write("cut", cut))[0]["status"] == "incomplete"


def test_it_ends_at_the_first_wrong_pass(sd):
    report = job(nccl(sd.folder), *SMALL, "--loop=1h", "--corrupt=1:result")
    assert [(line["pass"], line["wrong"]) for line in report.having("pass")] == [(1, 1)]
    assert [line["wrong_rank"] for line in report.having("wrong_rank")] == [1]
    rest = [line for line in report.text.splitlines() if not line.startswith('{"pass"')]
    for text in (report.text, "\n".join(rest)):
        (run,) = sd.parse(sd.write("log", text))
        assert run["status"] == "failed" and "rank 1" in run["reason"]


@pytest.mark.parametrize("fault", ["idle", "stale", "omit"])
def test_damage_that_begins_later_is_told_even_if_it_spoils_the_votes(sd, fault):
    env = nccl(sd.folder, fault=fault, fault_call=40, fault_ranks=1)
    report = job(env, *SMALL, "--loop=1h", "--wait=2s")
    assert report.having("wrong_rank") and report.having("end")
    assert sd.parse(sd.write("log", report.text))[0]["status"] == "failed"


def test_a_rank_that_dies_in_the_loop_is_named(sd):
    report = job(nccl(sd.folder, fault="die", fault_call=40, fault_ranks=1), *SMALL, "--loop=1h")
    assert report.faults == [("died", "a", 1)]


@pytest.mark.parametrize("words", [["--loop=0"], ["--loop=9", "--sweep=all_reduce:8..64"]])
def test_a_loop_is_of_one_size_for_some_time(sd, words):
    assert "--loop" in sd("probe", "collective", *words, status=2).stderr
