"""The canary's all-reduce. Its rate counts only between nodes that are separate machines."""

import json
import tempfile
from pathlib import Path

import pytest
from made_up_site import Site

CONTRACT = """
version: 1
cluster: {nodes: "gpu[001-002]"}
gates: [{id: gpus, metric: gpu.count, min: 2}]
"""
HEADING = "metric,value,unit,node,hosts,ranks,nccl_version,nodes,size,op,buffers,datatype,redop,"
HEADING += "algorithm"
FIGURE = "collective.busbw,{},GB/s,,gpu[001-002],{},{},2,4096,"
FIGURE += "all_reduce,out-of-place,float,sum,default"
CANARY = (
    "shakedown canary --json --baseline=b --launcher=ssh --nodes='gpu[001-002]' --approve "
    "--retests=0 --duration=1ms --ignore=vram.bandwidth --ignore=copy.bandwidth --ignore=burn.rate"
)


@pytest.mark.parametrize(
    ("figures", "state", "words"),
    [
        # Neither one rank a node nor another library stands in for the figure that fits.
        ([(1, 2, "2.27.7"), (2, 4, "2.20.5"), (400, 4, "2.27.7")], "fault", "was 400 GB/s"),
        ([(400, 4, "2.20.5")], "not-tested", "under other conditions"),
    ],
)
def test_a_slow_all_reduce_is_never_healthy(figures, state, words):
    rows = [f"gpu.count,2,,gpu00{n}" + "," * 10 for n in (1, 2)]
    rows += [FIGURE.format(*figure) for figure in figures]
    with tempfile.TemporaryDirectory(prefix="canary-") as top:
        site = Site(Path(top))
        (site.home / "rows.csv").write_text("\n".join([HEADING, *rows, ""]))
        (site.home / "c.yaml").write_text(CONTRACT)
        result = site.shell(
            "shakedown import ev rows.csv --contract c.yaml >&2 && "
            f"shakedown baseline ev --out=b >&2 && {CANARY}"
        )
    assert result.stdout, result.stderr
    found = json.loads(result.stdout)
    assert found["collective"]["state"] == state and words in found["summary"], found
