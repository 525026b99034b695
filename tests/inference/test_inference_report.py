"""The report's section on inference, and the advice after a miss."""

import json
import re

import pytest
from inference_lines import lines_of, log_of, lost, request

OWNERS = {"workload": "Serving team", "hardware": "Vendor", "scheduler": "Platform team"}


def tail(name, most, percentile=90):
    where = {"percentile": percentile, "job": "replay"}
    return {"id": name, "metric": f"inference.{name}", "where": where, "max": f"{most} ms"}


COMPLETION = {"id": "all", "metric": "inference.completion", "min": "99%"}


class Report:
    def __init__(self, sd, gates, *runs, **keys):
        contract = {"version": 1, "cluster": {"nodes": "n[1-2]"}, "owners": OWNERS, "gates": gates}
        logs = [log_of(sd, lines, f"{i}.log") for i, lines in enumerate(runs)]
        contract = sd.write("c.yaml", json.dumps(contract | keys))
        sd("import", "e", "--contract", contract, *logs, status=0)
        self.verdict = json.loads(sd("report", "e", "--format", "json", status=0).stdout)
        self.sections = {s["anchor"]: s["blocks"] for s in self.verdict["report"]["sections"]}
        self.blocks = {block["title"]: block for block in self.sections["inference"]}
        self.cards = {
            card["title"]: {field["name"]: field["text"] for field in card["fields"]}
            for block in self.sections.get("fix", [])
            for card in block.get("cards", [])
            if card["mark"] == "fail"
        }

    def cells(self, title):
        return [row["cells"] for row in self.blocks[title]["rows"]]

    def rows(self, title):
        return [[cell["text"] for cell in row] for row in self.cells(title)]

    def lines(self, title):
        return {line["name"]: line["points"] for line in self.blocks[title]["lines"]}


def test_the_section_shows_each_runs_account_and_the_run_that_missed(sd):
    slow = [request(first=300)] * 1000 + [lost("status", 429)] * 3 + [lost("timeout")]
    missed = lines_of(slow, blind=400, build="vllm <b>1</b>")
    missed.insert(-1, {"inference": "server-log", "status": 0, "seen": 1000, "missing": []})
    report = Report(sd, [tail("ttft", 200, 99)], missed, lines_of([request()] * 1000))
    assert [row[1:] for row in report.rows("What became of the requests")] == [
        ["1004", "1000", "3", "0", "1", "0", "0", "99.601%"],
        ["1000", "1000", "0", "0", "0", "0", "0", "100%"],
    ]
    first_token = report.cells("Tails")[0]
    assert [cell["text"] for cell in first_token[4:]] == [
        "300 ms",
        "not known",
        "p99 at most 200 ms",
    ]
    assert (first_token[4]["mark"], first_token[4]["detail"]) == ("fail", "± 0.4 ms")
    assert list(report.lines("Offered and completed")) == ["Offered", "Completed", "Not completed"]
    drawn = {name: {p["y"] for p in line} for name, line in report.lines("First token").items()}
    assert drawn == {"p99": {300}, "Median": {300}, "Limit of p99, for the whole run": {200}}
    assert "1000 of 1000" in report.cells("Client beside server")[0][1]["detail"]
    profile = {f["name"]: f["text"] for f in report.blocks["The service's profile"]["fields"]}
    assert profile == {
        "Model": "m",
        "URL": "http://serving.example/v1",
        "API": "chat",
        "Build": "vllm <b>1</b>",
        "Traffic": "ab12",
    }
    parties = [row[2] for row in report.rows("Who answers for what")]
    assert parties[:3] == ["Serving team", "Platform team", "Vendor"]


def test_the_runs_of_a_search_are_listed_by_rate(sd):
    steps = [
        lines_of([request()] * 8 + [lost("timeout")] * 2, job="search", every=10),
        lines_of([request()] * 10, job="search", every=50),
    ]
    report = Report(sd, [tail("ttft", 200)], lines_of([request()] * 100), *steps)
    assert len(report.rows("What became of the requests")) == 1
    found = [row[:2] for row in report.rows("The search for the highest rate")]
    assert found == [["20 requests/s", "100%"], ["100 requests/s", "80%"]]


def test_the_result_of_a_search_is_shown(sd):
    section = {"url": "http://serving.example/v1", "model": "m", "requests": 10}
    section["rate"] = "20 requests/s"
    section["search"] = {"from": "20 requests/s", "to": "100 requests/s", "steps": 2}
    contract = sd.write("c.yaml", json.dumps({"version": 1, "inference": section}))
    digest = re.search(r"traffic=([0-9a-f]{8,})", sd("explain", contract).stdout)[1]
    plan = {"job": "search", "traffic": digest}
    met = lines_of([request()] * 10, every=50, **plan)
    missed = lines_of([request()] * 8 + [lost("timeout")] * 2, **plan)
    floor = {"id": "peak", "metric": "inference.max_rate", "min": "150 requests/s"}
    report = Report(sd, [floor], met, missed, inference=section)
    assert report.rows("The highest rate that met the gates") == [
        ["20 requests/s", "100 requests/s", "at least 150 requests/s"]
    ]
    assert list(report.cards) == ["Inference: it cannot take the agreed rate"]


STEADY = [request()] * 100


@pytest.mark.parametrize(
    ("gate", "requests", "title", "advice"),
    [
        (tail("ttft", 50), STEADY, "the first token is late", "Fix prefill"),
        (
            tail("ttft", 500),
            [request(first=50 + 20 * i) for i in range(100)],
            "requests wait in a queue",
            "Lower the concurrency",
        ),
        (tail("itl", 5), STEADY, "tokens come too slowly", "Lower the concurrency"),
        (tail("itl", 50), STEADY + [request(gap=90)] * 20, "streams stall", "Fix prefill"),
        (tail("latency", 150), [request(first=900)] * 100, "the first token", "Fix prefill"),
        (COMPLETION, STEADY + [lost("status", 429)] * 9, "requests wait", "Lower the concurrency"),
        (COMPLETION, STEADY + [lost("status", 500)] * 9, "requests are not answered", "log"),
    ],
)
def test_a_miss_is_the_workloads_and_asks_for_the_same_trace(sd, gate, requests, title, advice):
    lines = lines_of(requests, every=100)
    lines[0]["host"] = "n1"
    report = Report(sd, [gate], lines)
    [(found, card)] = report.cards.items()
    assert found.startswith(f"Inference: {title}")
    assert "Serving team" in card.values()
    [hint] = report.verdict["hints"]
    assert advice in hint["text"] and "run the same trace again" in hint["text"]
    assert not hint["nodes"] and not report.verdict["nodes_with_findings"]


def test_a_leak_is_one_thing_to_fix(sd):
    lines = lines_of([request(), request(leak={"tenant": "b", "text": "x"})], end="aborted")
    report = Report(sd, [COMPLETION, tail("ttft", 200)], lines)
    assert list(report.cards) == ["Inference: a tenant sees another's data"]
    assert "last validated build" in report.verdict["hints"][0]["text"]
