"""Drills on real ssh hosts: a cut link, a dead node, and a silenced monitor."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import EXECUTABLE, SANITIZERS
from drill_site import AMPLE, contract, drill, reasons, unmet, value

pytest_plugins = ["beds"]
pytestmark = pytest.mark.lengthy

MONITOR = Path(__file__).with_name("monitor.py")
PYTHON = f"{sys.executable} -S"
CUT, HEAL = "ip link set v-n2 down", "ip link set v-n2 up"
# With this route to n2, ssh gives up at once.
NO_ROUTE = "unreachable 10.77.0.12/32"


def answers(host):
    """A command that succeeds if the host's sshd takes a connection within two seconds."""
    return f"timeout 2 bash -c ': </dev/tcp/{host}/22' 2>/dev/null"


def has_link(host):
    return f"grep -qx up /sys/class/net/v-{host}/operstate"


# A scheduler of the simplest kind: a node is in service while its link is up.
IN_SERVICE = "".join(f"! {has_link(host)} || echo {host}; " for host in ("n1", "n2", "n3"))


def of_n2(**keys):
    usual = {"blast_radius": "n2", "inject": CUT, "rollback": HEAL, "proof": answers("n2")}
    return drill(**{**usual, "abort": {"when": "n1 is cut", "unless": has_link("n1")}, **keys})


def blamed(verdict):
    """The nodes that a failure or a finding names. Any inventory here finds no GPU."""
    misses = [miss["labels"] for gate in verdict["gates"] for miss in gate["failures"]]
    findings = [x for x in verdict["findings"] if x["severity"] != "P3" and "GPU" not in x["text"]]
    return [x["node"] for x in misses if "node" in x] + [x["part"] for x in findings if "part" in x]


@pytest.fixture
def run(hosts, tmp_path):
    def drill_from_head(*drills, in_service=IN_SERVICE, **keys):
        text = contract(*drills, nodes="n[1-3]", in_service=in_service, **keys)
        (tmp_path / "c.yaml").write_text(text)
        words = ["--launcher=ssh", "--contract=c.yaml", "--out=ev", "--approve", "--json"]
        result = subprocess.run(
            [*hosts.on("head"), "env", "TMPDIR=/var/tmp"]
            + [f"{name}={options}" for name, options in SANITIZERS.items()]
            + [EXECUTABLE, "run", *words],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert result.returncode in (0, 1, 4), result.stderr
        verdict = json.loads(result.stdout)
        return {**verdict, "gate": {gate["id"]: gate for gate in verdict["gates"]}}

    yield drill_from_head
    hosts.run("head", "ip", "route", "del", *NO_ROUTE.split(), check=False)
    hosts.heal("n2")


def test_a_cut_link_is_down_until_the_rollback(hosts, run):
    path = {"check": answers("n2"), "recovers": "after-rollback", "within": AMPLE}
    flaps = "echo metric,value,unit; echo flaps,$(cat /sys/class/net/v-n1/carrier_changes),count"
    cut = of_n2(path=path, counters={"read": flaps, "unchanged": "flaps"})
    tcp = {"id": "tcp", "metric": "tcp.bandwidth", "min": "1 kb/s", "stage": "drills"}
    verdict = run(cut, gates=[tcp])
    assert unmet(verdict) == {} and value(verdict, "d.path") == "restored"
    assert verdict["gate"]["tcp"]["results"] == 2 and blamed(verdict) == []
    assert [x for x in hosts.leftovers("n2") if not x.startswith("/tmp/")] == []


def dead_n2(hosts, submit, **keys):
    """n2 loses its link, and the job's rank there its life. The job goes on on n3."""
    job = f"cd $PWD; echo \\$\\$ >rank; JOB_HOST=\\$(hostname) exec {PYTHON} "
    job += str(Path(__file__).parents[1] / "drills" / "stepping_job.py")
    on_n2 = shlex.join(hosts.on("n2"))
    return of_n2(
        kind="server",
        path=None,
        inject=f"{CUT}; kill -KILL $(cat rank); while {has_link('n2')}; do sleep 0.05; done",
        admission={"submit": submit, "expect": "admitted"},
        job={"run": f'{on_n2} sh -c "{job}"', "expect": "dies"},
        restart={"run": f'ssh -tt n3 "{job}"', "within": AMPLE},
        **keys,
    )


def test_a_dead_node_gets_no_job_and_is_not_blamed(hosts, run, tmp_path):
    # The last job may choose its nodes after the rollback, so n2 stays out once it has been lost.
    nodes = f"test -e lost && echo n1 n3 || {{ {IN_SERVICE}}}"
    submit = f'for node in $({nodes}); do ssh "$node" hostname; done; {has_link("n2")} || : >lost'
    verdict = run(dead_n2(hosts, submit))
    assert unmet(verdict) == {} and blamed(verdict) == []
    assert verdict["gate"]["d.restart-state"]["results"] == 5
    assert "leave-out" not in (tmp_path / "ev" / "journal.jsonl").read_text()


def test_a_node_that_stays_dead_but_is_in_service_is_found_out(run):
    blind = {"submit": "echo n1 n2", "expect": "admitted"}
    dies = f"ip route add {NO_ROUTE}"
    server = of_n2(kind="server", path=None, inject=f"{dies}; : >fault", admission=blind)
    careless = {**server, "confirm": "test -e fault", "rollback": "rm fault", "proof": "true"}
    verdict = run(careless, in_service="echo n[1-3]", spares=1)
    assert {
        gate: unmet(verdict)[gate] for gate in ("d.placement", "d.health", "d.readmission")
    } == {
        "d.placement": "fail",
        "d.health": "not-tested",
        "d.readmission": "fail",
    }
    assert "did not come back" in reasons(verdict, "d.health")


def test_a_silenced_monitor_shows_a_gap_and_one_that_carries_on_fails(hosts, run, tmp_path):
    def on(host, *words):
        argv = [*hosts.on(host), sys.executable, "-S", MONITOR, *words]
        return subprocess.Popen(argv, cwd=tmp_path)

    def silenced(name):
        return of_n2(
            id=name,
            kind="monitoring",
            path=None,
            inject=f"ip route add {NO_ROUTE}",
            confirm="ip route | grep -q unreachable",
            rollback=f"ip route del {NO_ROUTE}",
            hold="3 s",
            monitoring={"query": f"cat {name}.samples", "interval": "300 ms"},
        )

    daemons = [on("n2", "export", "10.77.0.12")]
    daemons += [on("head", x, "10.77.0.12", f"{x}.samples") for x in ("scrape", "carry")]
    try:
        verdict = run(silenced("scrape"), silenced("carry"))
    finally:
        for daemon in daemons:
            daemon.kill()
            daemon.wait()
    assert unmet(verdict) == {"carry.monitoring": "fail"}
    assert value(verdict, "scrape.monitoring") == 0 and blamed(verdict) == []
    metrics = next(tmp_path.glob("ev/drills/*/metrics.csv")).read_text().splitlines()
    [gap] = [row.split(",") for row in metrics if row.startswith("drills.monitor_gap,")]
    assert float(gap[1]) > 2 and "scrape" in gap
