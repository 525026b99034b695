"""`baseline` and `diff`, on tables that the tests write and on the simulator."""

import gzip
import json
import os
import platform
import random
import subprocess

import pytest

NODES = [f"n{i:02}" for i in range(1, 17)]
COLUMNS = ["metric", "value", "unit", "node", "gpu", "peer", "rail", "datatype", "size"]
GATE = "{id: burn, metric: burn.rate, min: 500 TFLOP/s, critical: false}"


def row(metric, value, unit="", **labels):
    return {"metric": metric, "value": value, "unit": unit, **labels}


def fleet(seed=1, scale=1.0, nodes=NODES):
    """Each GPU keeps its own rate, and each look at it has noise."""
    noise = random.Random(seed)
    rows = []
    for node in nodes:
        rows.append(row("driver.version", "570.86.15", node=node))
        for gpu in range(4):
            own = random.Random(f"{node}{gpu}").gauss(700, 10)
            rate = round(own * scale * noise.gauss(1, 0.005), 2)
            rows += [
                row("gpu.uuid", f"GPU-{node}-{gpu}", node=node, gpu=gpu),
                row("gpu.links_active", 18, node=node, gpu=gpu),
                row("gpu.ecc_corrected", 0, node=node, gpu=gpu),
                row("gpu.remap_pending", 0, node=node, gpu=gpu),
                row("burn.rate", rate, "TFLOP/s", node=node, gpu=gpu, datatype="bf16"),
            ]
    return rows


def edit(rows, metric, value, **where):
    for r in rows:
        if r["metric"] == metric and all(r.get(k) == v for k, v in where.items()):
            r["value"] = value
    return rows


def add(sd, name, rows, *options):
    lines = [COLUMNS] + [[str(r.get(c, "")) for c in COLUMNS] for r in rows]
    sd.write("rows.csv", "".join(",".join(line) + "\n" for line in lines))
    sd("import", name, "rows.csv", *options, status=0)


def campaign(sd, name, rows, gates=GATE, more="", nodes="n[01-16]"):
    text = f'version: 1\nname: pod\ncluster: {{nodes: "{nodes}"}}\ngates: [{gates}]\n{more}'
    add(sd, name, rows, "--contract", sd.write(f"{name}.yaml", text))
    return name


def diff(sd, before, after, status):
    result = json.loads(sd("diff", "--json", before, after, status=status).stdout)
    assert result["clean"] == (status == 0)
    return result


def against_fleet(sd, rows, status=1, **options):
    return diff(sd, campaign(sd, "a", fleet()), campaign(sd, "b", rows, **options), status)


def told(result):
    return sorted(
        (c["kind"], c.get("node"), c.get("part", {}).get("gpu")) for c in result["changes"]
    )


def lines_of(sd, name):
    return [json.loads(line) for line in (sd.folder / name).read_text().splitlines()]


def test_the_file_names_its_source_and_stands_for_the_folder(sd):
    campaign(sd, "a", fleet())
    summary = json.loads(sd("baseline", "a", "--out", "a.jsonl", "--json", status=0).stdout)
    assert summary["nodes"] == 16 and summary["traits"]["figure"] == 64
    head, *_ = lines_of(sd, "a.jsonl")
    assert head["source"]["contract_sha256"] == sd.judge("a")["contract_sha256"]
    assert head["source"]["journal_sha256"] in (sd.folder / "a/journal.head").read_text()
    text = (sd.folder / "a.jsonl").read_bytes()
    body = text.split(b"\n", 1)[1]
    for name, offset in head["nodes"]:
        assert json.loads(body[offset:].split(b"\n")[0])["node"] == name
    sd.write("other.gz", gzip.compress(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")))
    for name in ("a.jsonl", "other.gz"):
        result = diff(sd, name, "a", 0)
        assert (result["compared"], result["changes"], result["unmeasured"]) == (336, [], [])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.rsplit("\n", 2)[0], "cut short"),
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "version 2"),
        (lambda text: text.replace('"conditions": 0', '"conditions": 9', 1), "conditions"),
        (lambda text: text * 2, "more text follows"),
        (lambda text: text.replace('"version", "parts"', '"cable", "parts"'), "as a cable"),
        (lambda text: "version: 1\n", "not a file that"),
    ],
)
def test_a_spoilt_file_is_refused(sd, spoil, cause):
    sd("baseline", campaign(sd, "a", fleet()), "--out", "a.jsonl", status=0)
    sd.write("bad.jsonl", spoil((sd.folder / "a.jsonl").read_text()))
    assert cause in sd("diff", "bad.jsonl", "a", status=2).stderr


def test_out_replaces_only_an_earlier_file_of_its_kind(sd):
    campaign(sd, "a", fleet(nodes=["n01"]), nodes="n01")
    contract = (sd.folder / "a.yaml").read_text()
    for form in ("--format=file", "--format=contract"):
        assert "is not replaced" in sd("baseline", "a", form, "--out=a.yaml", status=2).stderr
        for _ in range(2):
            sd("baseline", "a", form, "--out", form[9:], status=0)
    os.mkfifo(sd.folder / "pipe")
    assert "no regular file" in sd("baseline", "a", "--out=pipe", status=2).stderr
    assert (sd.folder / "a.yaml").read_text() == contract and (sd.folder / "pipe").is_fifo()


def test_only_accepted_evidence_is_a_baseline(sd):
    slow = edit(fleet(), "burn.rate", 400, node="n03", gpu=1)
    campaign(sd, "held", slow)
    assert "hold (burn)" in sd("baseline", "held", "--out", "f", status=1).stderr
    assert not (sd.folder / "f").exists()
    assert "UNACCEPTED" in sd("baseline", "held", "--out", "f", "--unaccepted", status=0).stdout
    assert "hold" in lines_of(sd, "f")[0]["source"]["unaccepted"]
    waiver = "waivers: [{gate: burn, owner: ops, impact: i, remedy: r, expires: 2099-01-01}]"
    campaign(sd, "waived", slow, more=waiver)
    assert "burn, by ops until 2099-01-01" in sd("baseline", "waived", status=0).stdout
    sd("baseline", "waived", "--at", "2099-01-02", status=1)
    sd("baseline", "waived", "--out", "waived/f", status=2)


def test_signers_are_named_and_damage_is_refused(sd):
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", sd.folder / "key"], check=True
    )
    sd("sign", "--key", "key", "--as", "buyer", campaign(sd, "a", fleet()), status=0)
    subprocess.run(["tar", "czf", "a.tar.gz", "a"], cwd=sd.folder, check=True)
    sd("baseline", "a.tar.gz", status=0)
    assert lines_of(sd, "a.baseline.jsonl")[0]["source"]["signers"][0].startswith("buyer (")
    with (sd.folder / "a/report.html").open("a") as page:
        page.write("more")
    assert "damaged: report.html" in sd("baseline", "a", status=1).stderr
    assert "damaged" in diff(sd, "a.tar.gz", "a", 1)["warnings"][0]


def test_stale_and_superseded_results_are_left_out(sd):
    gate = GATE.replace("}", ", retest: 1}")
    campaign(sd, "a", edit(fleet(), "burn.rate", 100, node="n02", gpu=0), gates=gate)
    add(sd, "a", [row("burn.rate", 690, "TFLOP/s", node="n02", gpu=0, datatype="bf16")])
    sd("note", "a", "--repair", "--nodes", "n01", "new tray", status=0)
    add(sd, "a", edit(fleet(2, nodes=["n01"]), "burn.rate", 650))
    sd("baseline", "a", "--out", "f", status=0)
    first, second = (
        next(s["parts"] for s in line["series"] if s["metric"] == "burn.rate")
        for line in lines_of(sd, "f")[1:3]
    )
    assert [(part[1], part[3]) for part in first] == [(650, 1)] * 4
    assert [(part[1], part[3]) for part in second if part[0]["gpu"] == "0"] == [(690, 1)]


def test_the_section_serves_a_contract(sd):
    section = sd("baseline", campaign(sd, "a", fleet()), "--format", "contract", status=0).stdout
    gate = "{id: drift, metric: burn.rate, min: 90%, of: baseline}"
    assert sd.judge(campaign(sd, "b", fleet(2), gate, section))["verdict"] == "accept"
    assert sd.judge(campaign(sd, "c", fleet(2, 0.85), gate, section))["verdict"] == "reject"


def test_noise_is_no_change(sd):
    rows = edit(fleet(2), "gpu.ecc_corrected", 2, node="n04", gpu=0)
    assert against_fleet(sd, rows, 0)["changes"] == []


@pytest.mark.parametrize(("scale", "status"), [(0.98, 1), (1.02, 0), (0.8, 1)])
def test_a_shift_of_the_fleet_is_one_line(sd, scale, status):
    (change,) = against_fleet(sd, fleet(2, scale), status)["changes"]
    assert change["kind"] == "fleet" and change["worse"] == bool(status)
    assert change["after"] / change["before"] == pytest.approx(scale, abs=0.004)


def test_one_slow_gpu_and_one_fault_are_placed(sd):
    rows = edit(fleet(2), "burn.rate", 560, node="n07", gpu=2)
    result = against_fleet(sd, edit(rows, "gpu.remap_pending", 1, node="n09", gpu=0))
    assert told(result) == [("counter", "n09", 0), ("figure", "n07", 2)]
    assert result["stale"] == []


def test_stray_errors_of_a_soak_are_no_change(sd):
    def soak(*counts):
        rows = []
        for node, count in zip(NODES, counts):
            rows.append(row("soak.link_errors", count, node=node))
            rows.append(row("soak.bit_error_rate", count * 3e-17, node=node))
        return rows

    a, b = campaign(sd, "a", soak(0, 0, 9, 0)), campaign(sd, "b", soak(14, 100000, 0, 0))
    assert told(diff(sd, a, b, 1)) == [("counter", "n02", None), ("figure", "n02", None)]


def test_parts_that_differ_by_design_hide_no_loss(sd):
    def two_kinds(seed):
        rows = fleet(seed)
        for r in rows:
            if r["metric"] == "burn.rate" and r["gpu"] < 2:
                r["value"] *= 1.5
        return rows

    slow = edit(two_kinds(2), "burn.rate", 850, node="n03", gpu=0)
    result = diff(sd, campaign(sd, "a", two_kinds(1)), campaign(sd, "b", slow), 1)
    assert told(result) == [("figure", "n03", 0)]


def test_each_uncorrected_error_counts_and_a_silent_node_is_missed(sd):
    def errors(count):
        return [row("gpu.ecc_uncorrected_lifetime", count, node="n02", gpu=0)]

    campaign(sd, "a", fleet() + errors(2))
    result = diff(sd, "a", campaign(sd, "b", fleet(2, nodes=NODES[1:]) + errors(3)), 1)
    assert told(result) == [("counter", "n02", 0), ("gone", "n01", None)]
    assert "n01: in the contract, but without any result" in sd("diff", "a", "b").stdout
    assert diff(sd, "a", campaign(sd, "retest", fleet(2, nodes=["n02"])), 0)["changes"] == []


def test_parts_and_nodes_are_followed(sd):
    rows = fleet(2, nodes=NODES[1:] + ["n17"])
    edit(rows, "gpu.uuid", "GPU-fresh", node="n02", gpu=0)
    edit(rows, "gpu.uuid", "GPU-n04-1", node="n03", gpu=1)
    edit(rows, "gpu.uuid", "GPU-n03-1", node="n04", gpu=1)
    rows = [r for r in rows if (r["node"], r.get("gpu")) != ("n05", 3)]
    result = against_fleet(sd, rows, nodes="n[02-17]")
    assert told(result) == [
        ("gone", "n01", None),
        ("gone", "n05", 3),
        ("moved", "n03", 1),
        ("moved", "n04", 1),
        ("new", "n17", None),
        ("replaced", "n02", 0),
    ]
    assert result["stale"] == ["node"] and "n[02-17]" in result["contract"][0]


def test_versions_and_settings_are_grouped_by_host_list(sd):
    rows = edit(fleet(2), "gpu.links_active", 17, node="n09", gpu=3)
    for node in NODES[:4]:
        edit(rows, "driver.version", "580.65.06", node=node)
    against_fleet(sd, rows)
    text = sd("diff", "a", "b", status=1).stdout
    assert "n[01-04]: driver.version was 570.86.15 and is 580.65.06\n" in text
    assert "n09: gpu.links_active was 18 and is 17, on 1 part (gpu=3)" in text


def test_other_conditions_are_never_compared(sd):
    rows = [{**r, "datatype": "fp8"} if "datatype" in r else r for r in fleet(2, 2)]
    result = against_fleet(sd, rows, 0)
    assert (result["figures_compared"], len(result["unmeasured"])) == (0, 64)
    assert "only under another value of datatype" in sd("diff", "a", "b").stdout


def test_a_slow_port_is_not_laid_to_its_partners(sd):
    def paths(steps, slow):
        pairs = [(NODES[i], NODES[(i + step) % 16]) for step in steps for i in range(16)]
        return [
            row("rdma.bandwidth", 200 if slow in p else 390, "Gb/s", node=p[0], peer=p[1], rail=0)
            for p in pairs
        ]

    campaign(sd, "a", fleet() + paths([1, 2], None))
    result = diff(sd, "a", campaign(sd, "b", fleet(2) + paths([3, 5], "n06")), 1)
    assert told(result) == [("figure", "n06", None)] * 2 and not result["unmeasured"]


def test_a_gate_is_cleared_only_by_passing_again(sd):
    campaign(sd, "a", edit(fleet(), "burn.rate", 400, node="n16", gpu=1))
    campaign(sd, "mended", fleet(2))
    campaign(sd, "skipped", [r for r in fleet(2) if r["metric"] != "burn.rate"])
    sick = ("burn.rate", "n16", 1)
    campaign(sd, "spared", [r for r in fleet(2) if (r["metric"], r["node"], r.get("gpu")) != sick])
    campaign(sd, "removed", fleet(2, nodes=NODES[:-1]), nodes="n[01-15]")
    campaign(sd, "spread", edit(fleet(2), "burn.rate", 400, node="n15", gpu=1))
    for name, change, status in [
        ("mended", "cleared", 0),
        ("skipped", "untested", 0),
        ("spared", "untested", 0),
        ("removed", "untested", 1),
        ("spread", "new", 1),
    ]:
        gates = diff(sd, "a", name, status)["gates"]
        assert [g["change"] for g in gates if g["id"] == "burn"] == [change], name


def test_on_the_simulator(sd):
    def demo(name, *options):
        sd("demo", "--nodes", 4, "--stages", "1,2", "--out", name, *options)
        return name

    assert "SIMULATED" in sd("baseline", demo("a", "--healthy"), "--out", "f", status=0).stdout
    other = json.loads(sd("diff", "--json", "f", demo("b", "--healthy", "--seed", 2)).stdout)
    assert other["figures_compared"] > 500 and not other["unmeasured"]
    assert {c["metric"] for c in other["changes"]} <= {"gpu.uuid"}
    lost = diff(sd, "f", demo("c", "--fault", "gpu-lost"), 1)
    assert {(c["kind"], c["metric"]) for c in lost["changes"]} == {
        ("gone", "gpu.uuid"),
        ("setting", "gpu.count"),
    }
    assert lost["stale"] == ["node", "rdma"]
    assert (
        "A is SIMULATED and B is not"
        in sd("diff", "f", campaign(sd, "r", fleet()), status=1).stdout
    )


def test_on_this_machine(sd):
    gate = "{id: cpus, metric: cpu.count, min: 1}"
    sd.write("c.yaml", f"version: 1\ngates: [{gate}]\n")
    for name in "ab":
        sd("run", "--contract", "c.yaml", "--out", name)
    sd("baseline", "a", "--out", "f", "--unaccepted", status=0)
    series = {s["metric"]: s["parts"] for s in lines_of(sd, "f")[1]["series"]}
    assert series["kernel.version"][0][1] == platform.release()
    result = json.loads(sd("diff", "--json", "f", "b").stdout)
    assert result["compared"] > 10
    assert not [c for c in result["changes"] if c["kind"] == "version"]
