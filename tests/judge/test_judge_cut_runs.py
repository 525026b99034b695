"""A run that is cut anywhere holds the gates that it could have been meant for."""

import pytest

from logs import nccl_log

CONTRACT = """
    version: 1
    gates:
      - {id: g, metric: collective.busbw, min: 440 GB/s, where: {op: all_reduce, ranks: %d}}
"""


def verdict_beside(sd, ranks, cut):
    good = nccl_log() if ranks == 16 else nccl_log(hosts=("gpu001",), transport="local")
    files = [sd.write("good.log", good), sd.write("cut.log", cut)]
    return sd.judge("--contract", sd.write("c.yaml", CONTRACT % ranks), *files)["verdict"]


def test_a_cut_at_any_line_holds(sd):
    lines = nccl_log(pid=9).splitlines(keepends=True)
    for count in range(1, len(lines) - 2):
        assert verdict_beside(sd, 16, "".join(lines[:count])) == "hold", count


@pytest.mark.parametrize("name", ["all_red", "a", "reduce"])
def test_a_cut_in_the_programs_name_holds(sd, name):
    assert verdict_beside(sd, 16, f"# Collective test starting: {name}") == "hold"


def test_more_ranks_than_the_gates_rule_a_cut_run_out(sd):
    cut = "".join(nccl_log(pid=9).splitlines(keepends=True)[:16])
    assert verdict_beside(sd, 8, cut) == "accept"
