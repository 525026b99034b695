"""fio, and stand-ins for IOR and mdtest, across hosts. bench/against_ior.py runs the real ones."""

from pathlib import Path

import pytest

from peer_logs import MIB
from peer_runs import ODD, fio, needs_fio, run, stand_ins, started

pytest_plugins = ["beds"]

NODES = ["n1", "n2", "n3"]
SSH = ["--launcher=ssh"]


@needs_fio
@pytest.mark.lengthy
def test_fio_reads_back_on_the_next_node(sd, hosts):
    fio(sd, f'echo "$(uname -n) $*" >>{sd.folder}/calls')
    verdict = run(sd, "fio", ["write"], nodes=NODES, hosts=hosts, flags=SSH)
    assert verdict["verdict"] == "accept", verdict
    files = {
        (call.split()[0], "--rw=write" in call): call.split("filename_format=")[1][0]
        for call in (sd.folder / "calls").read_text().splitlines()
    }
    assert [files[node, True] + files[node, False] for node in NODES] == ["01", "12", "20"]


@needs_fio
@pytest.mark.lengthy
def test_a_path_that_the_nodes_do_not_share_is_named(sd, hosts):
    fio(sd)
    verdict = run(sd, "fio", ["write"], nodes=NODES[:2], hosts=hosts, flags=SSH, path="/var/tmp")
    assert verdict["verdict"] == "hold"
    assert "n2: it does not see the job's folder" in str(verdict)
    assert not list(hosts.path("n1", "/var/tmp").glob("shakedown-fio*"))


@pytest.mark.lengthy
def test_ior_and_mdtest_span_the_nodes_under_srun(sd, slurm):
    stand_ins(sd)
    options = {"nodes": NODES, "hosts": slurm.hosts, "collectives": {"starter": "srun"}}
    verdict = run(sd, "ior", ["write", "metadata"], flags=["--launcher=slurm"], **options)
    assert verdict["verdict"] == "accept", verdict
    ranks = started(sd, "ior")
    assert sorted(each["host"] for each in ranks) == sorted(2 * NODES)
    assert {Path(each["folder"]).parent.name for each in ranks} == {ODD}
    assert f"-w -e -r -R -C -F -l random -G 1 -t {MIB} -b {MIB} -o data" in ranks[0]["flags"]
