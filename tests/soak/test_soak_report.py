"""The report on a soak, and the likely cause beside a rate that fell."""

import json

from streams import Stream

CONTRACT = {
    "version": 1,
    "cluster": {"nodes": "n[1-4]", "gpus_per_node": 2},
    "soak": {
        "duration": "10 min",
        "planned": [{"what": "<b>a pull", "nodes": "n1", "from": "1 min", "until": "2 min"}],
    },
}


def soak(sd, each_interval, ports=("eth0",)):
    """Midway, the passes take a quarter longer."""
    stream = Stream(nodes=4, ports=ports)
    stream.begin()
    stream.run(300)
    stream.progress["mean_us"] = 25000
    for _ in range(31):
        each_interval(stream.nodes)
        stream.run(10)
    stream.finish()
    sd.write("c.yaml", json.dumps(CONTRACT))
    sd("import", "--contract", "c.yaml", "--out", "e", sd.write("soak.log", stream.text()))
    return json.loads(sd("report", "e", "--format", "json", status=0).stdout)


def blocks(report, anchor):
    [section] = [s for s in report["report"]["sections"] if s["anchor"] == anchor]
    return section["blocks"]


def cards(report):
    return {
        card["title"]: " ".join(field["text"] for field in card["fields"])
        for block in blocks(report, "fix")
        for card in block.get("cards", [])
        if card["mark"] == "fail"
    }


def lanes(report):
    [timeline] = [block for block in blocks(report, "soak") if block["kind"] == "timeline"]
    return {row["cells"][0]["text"]: row["cells"][1]["text"] for row in timeline["rows"]}


def test_a_slowed_link_is_named_in_the_verdict_and_drawn_apart(sd):
    def wait(nodes):
        for name, node in nodes.items():
            node.ports["eth0"]["waits"] += 5000 if name == "n3" else 100
            node.gpus[0]["power"] = node.gpus[1]["power"] = 500

    report = soak(sd, wait)
    [decline] = [gate for gate in report["gates"] if gate["id"] == "soak-decline"]
    assert decline["failures"][0]["cause"] == "likely cause: n3 eth0"
    [hint] = report["hints"]
    assert (hint["nodes"], hint["next"]) == (["n3"], "shakedown run pairs")
    assert hint["text"].startswith("eth0: the rate fell by 20.0% from 3")
    assert "shakedown run pairs" in cards(report)["n3: eth0 likely slowed the soak"]
    assert report["nodes_with_findings"] == ["n3"]
    assert "; n3 eth0: 0 to " in lanes(report)["Port waits"]
    assert lanes(report)["GPU power"] == "median: 500 to 690 W"
    assert lanes(report)["Planned faults"] == "n1 from 60 s to 120 s (<b>a pull)"
    sd("report", "e", "--format", "html", status=0)
    page = (sd.folder / "e/report.html").read_text()
    assert page.count("<div class=strip>") >= 7 and "<b>a pull" not in page


def test_a_warm_room_blames_no_part(sd):
    def warm(nodes):
        for node in nodes.values():
            for gpu in node.gpus.values():
                gpu.update(clock=1600, temperature=80)

    report = soak(sd, warm)
    [hint] = report["hints"]
    assert hint["nodes"] == [] and "the clock of 8 of 8 GPUs fell" in hint["text"]
    assert "Soak: the load slowed, and many parts moved alike" in cards(report)
    assert report["nodes_with_findings"] == []


def test_a_flap_is_on_the_axis_and_is_no_cause(sd):
    def flap(nodes):
        nodes["n2"].ports["mlx5_0/1"]["flaps"] = 1

    report = soak(sd, flap, ports=("mlx5_0/1",))
    [hint] = report["hints"]
    assert hint["nodes"] == [] and "no GPU or link stood out" in hint["text"]
    assert lanes(report)["Link flaps"] == "n2 mlx5_0/1 from 300 s to 310 s (1 flap)"
