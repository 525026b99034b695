"""Holds the verdict on a simulated soak against the fault that was planted in it."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import Any

# For each kind: the gates that must fail, those that may, and the sort of part to be named.
KINDS = {
    "soak-decline": ({"soak-decline"}, {"soak-clock-decline", "soak-straggle"}, "gpu"),
    "soak-slow-link": ({"soak-decline"}, {"soak-deviation", "soak-straggle"}, "port"),
    "soak-flap": ({"soak-flaps"}, set(), "port"),
    "soak-ecc": ({"soak-ecc-creep"}, set(), "gpu"),
    "soak-leak": ({"soak-memory-growth"}, set(), None),
    "soak-reboot": ({"soak-reboots"}, set(), None),
    "soak-gap": ({"soak-gaps"}, set(), None),
    "soak-xid": ({"soak-xid"}, set(), "gpu"),
}
# The list of faults gives hours to two places, and a port is sampled every five minutes.
SLACK_S = 360
FALSE_ALARM = "a healthy part is blamed"


def demo_options(kind: str | None, nodes: int, hours: int, seed: int) -> list[str]:
    which = f"--fault={kind}" if kind else "--healthy"
    size = [f"--nodes={nodes}", f"--soak={hours}h", f"--seed={seed}"]
    return ["demo", "--json", "--stages=soak", which, *size]


def began_s(folder: Path) -> float:
    with open(next(folder.glob("soak/*/raw/stream.log"))) as stream:
        return float(json.loads(stream.readline())["at"]) / 1e6


def blamed(verdict: dict[str, Any]) -> set[tuple[str, str | None]]:
    """Each node that is named, with its GPU or port if one is."""
    places: set[tuple[str, str | None]] = set()
    for gate in verdict["gates"]:
        for labels in (failure["labels"] for failure in gate["failures"]):
            if "node" in labels:
                part = f"GPU {labels['gpu']}" if "gpu" in labels else labels.get("device")
                places.add((labels["node"], part))
    for hint in verdict["hints"]:
        named = re.match(r"GPU \d+|mlx5_\d+", hint["text"])
        places |= {(node, named[0] if named else None) for node in hint["nodes"]}
    places |= {(node, None) for node in verdict["nodes_with_findings"]}
    return places | {(finding["part"], None) for finding in verdict["findings"]}


def is_timed(failure: dict[str, Any], at_s: float) -> bool:
    times = [datetime.fromisoformat(t).timestamp() for t in failure["labels"]["time"].split("/")]
    return abs(times[0] - at_s) <= SLACK_S


def mistake(verdict: dict[str, Any], listing: str, folder: Path) -> str | None:
    """What is wrong with the verdict. `listing` is the demo's list of at most one fault."""
    gates = {gate["id"]: gate for gate in verdict["gates"]}
    unmet = {name for name, gate in gates.items() if gate["state"] != "pass"}
    places = blamed(verdict)
    fault = re.search(r"^  (sim\d+)  (\S+) +(.+)$", listing, re.MULTILINE)
    if not fault:
        is_clean = verdict["verdict"] == "accept" and not (unmet or places or verdict["hints"])
        return None if is_clean else f"failed: {sorted(unmet)}, {places}"
    node, kind, text = fault.groups()
    must, may, sort = KINDS[kind]
    number = re.search(r"(?:GPU|rail) (\d)", text)
    part = f"{'GPU ' if sort == 'gpu' else 'mlx5_'}{number[1]}" if number else None
    if verdict["verdict"] == "accept" or any(gates[name]["state"] != "fail" for name in must):
        return f"not found: {text}"
    if (node, part) not in places or any(not hint["nodes"] for hint in verdict["hints"]):
        return f"not placed: {node} {part}; {[hint['text'] for hint in verdict['hints']]}"
    if moment := re.search(r" at ([\d.]+) h", text):
        at_s = began_s(folder) + 3600 * float(moment[1])
        if not all(is_timed(failure, at_s) for name in must for failure in gates[name]["failures"]):
            return f"at another time: {text}"
    if healthy := places - {(node, part), (node, None)}:
        return f"{FALSE_ALARM}: {healthy}"
    if unmet - must - may:
        return f"other gates are unmet: {sorted(unmet - must - may)}"
    return None
