"""Stand-ins for nccl-tests and OSU under the real mpirun and srun, over real ssh and Slurm."""

import json

import pytest
from outside_programs import NCCL_TESTS, OSU_TITLES, install, started

from conftest import EXECUTABLE, SANITIZERS
from shapes import wait_for

pytest_plugins = ["beds"]
pytestmark = pytest.mark.lengthy

NODES = ["n1", "n2"]
MIB = 1 << 20
# It names no op, so the stage adds no sweeps of its own.
BUSBW = {"id": "busbw", "metric": "collective.busbw", "stage": "pairs", "min": "0.001 GB/s"}
PROGRAMS = [f"{op}_perf" for op in NCCL_TESTS]


def run(sd, hosts, *gates, launcher="ssh", flags=(), **method):
    method = {"engine": "nccl-tests", "folder": str(sd.folder / "b in"), **method}
    contract = {
        "version": 1,
        "cluster": {"nodes": NODES, "gpus_per_node": 2},
        "site": {
            "env": {"SITE_WORD": "a 'b'", "NCCL_DEBUG": "WARN", "NCCL_DEBUG_FILE": "/dev/null"}
        },
        "collectives": {"smallest": "1 MiB", "largest": "1 MiB", **method},
        "gates": gates,
    }
    sd.write("c.yaml", json.dumps(contract))
    argv = [EXECUTABLE, "run", "pairs", "--json", f"--launcher={launcher}", *flags]
    argv += ["--contract", sd.folder / "c.yaml", "--out", sd.folder / "ev"]
    result = hosts.run("head", *argv, check=False, env={**SANITIZERS, "TMPDIR": "/var/tmp"})
    assert result.returncode in (0, 1, 4), result.stderr
    return json.loads(result.stdout)


def programs(sd, names=PROGRAMS, mode="healthy"):
    return install(sd.folder / "b in", names, mode)


def assert_every_rank_ran(sd, verdict):
    assert verdict["verdict"] == "accept", verdict
    ranks = [each for each in started(sd.folder / "b in") if "NCCL_ALGO" not in each["env"]]
    # Once in each direction.
    assert sorted(each["host"] for each in ranks) == ["n1"] * 4 + ["n2"] * 4
    for each in ranks:
        assert each["program"] == "all_reduce_perf_mpi"
        assert (each["env"]["SITE_WORD"], each["env"]["NCCL_DEBUG"]) == ("a 'b'", "INFO")
        assert each["env"]["NCCL_DEBUG_FILE"] == ""


def test_mpirun_gives_every_rank_the_sites_settings(sd, hosts):
    programs(sd, mode="without-mpi")
    programs(sd, ["all_reduce_perf_mpi"])
    assert_every_rank_ran(sd, run(sd, hosts, {**BUSBW, "transport": "rdma"}))


@pytest.mark.parametrize("starter", ["mpirun", "srun"])
def test_either_starter_works_beside_the_agents_step(sd, slurm, starter):
    programs(sd, ["all_reduce_perf_mpi"])
    gate = {**BUSBW, "transport": "rdma"}
    assert_every_rank_ran(sd, run(sd, slurm.hosts, gate, launcher="slurm", starter=starter))


def test_a_build_without_mpi_never_counts(sd, hosts):
    programs(sd, mode="without-mpi")
    verdict = run(sd, hosts, BUSBW, gpus_per_process=2)
    assert verdict["verdict"] == "hold"
    assert "it lists 2 ranks on 1 host, but was to have 4 on 2" in str(verdict)


def test_a_missing_program_is_named(sd, hosts):
    verdict = run(sd, hosts, BUSBW, options=["--mca", "odls_base_sigkill_timeout", "0"])
    assert verdict["verdict"] == "hold"
    assert "all_reduce_perf of nccl-tests is not in" in str(verdict)


def test_no_rank_outlives_the_deadline(sd, hosts):
    folder = programs(sd, mode="hung")
    assert run(sd, hosts, BUSBW, flags=["--deadline=1s"])["verdict"] == "hold"
    wait_for(
        lambda: not any(
            str(folder) in line for node in NODES for line in hosts.processes(node).values()
        )
    )


def test_osu_as_the_engine_and_as_a_cross_check(sd, hosts):
    folder = programs(sd, OSU_TITLES)
    gather = {**BUSBW, "where": {"op": "all_gather"}}
    both = {"id": "both", "metric": "mpi.bandwidth", "min": "0.1 GB/s"}
    both["where"] = {"direction": "both", "memory": "gpu"}
    anything = {**BUSBW, "id": "anything"}
    verdict = run(sd, hosts, gather, both, anything, engine="osu")
    assert verdict["verdict"] == "accept", verdict
    commands = {each["program"]: each["arguments"] for each in started(folder)}
    assert commands["osu_bibw"] == "-m 4194304:4194304 -d cuda D D"
    assert commands["osu_allgather"] == "-m 262144:262144 -d cuda -c -T mpi_float -x 5 -i 20"
    # 1 MiB over four ranks in 100 us.
    assert verdict["gates"][0]["worst"]["value"] == pytest.approx(MIB / 100e3 * 3 / 4)
