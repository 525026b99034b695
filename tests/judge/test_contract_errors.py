"""A mistake in a contract gets its file, line and cause; so does one beyond a limit."""

import pytest
from judging import contract, fleet, table, waiver

READ = "metric: storage.read, min: 1 GB/s"


def refusal(sd, text):
    files = sd.write("c.yaml", text), sd.write("m.csv", table(fleet(1)))
    result = sd("judge", "--contract", *files, status=2)
    assert result.stdout == ""
    return result.stderr


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        (READ + ", critcal: false", "the nearest valid key is 'critical'"),
        (READ + ", min: 2 GB/s", "'min' appears twice"),
        (READ + ", max: 0.5 GB/s", "min cannot be above max"),
        (READ + ", where: {rannks: 8}", "the nearest valid key is 'ranks'"),
        (READ + ", where: {op: all_redcue}", "the nearest is 'all_reduce'"),
        (READ + ", where: {ranks: all}", "needs cluster.nodes"),
        (READ + ", where: {ranks: 16..8}", "runs backwards"),
        (READ + ", where: {size: 4G}", "ambiguous"),
        (READ + ", where: {op: []}", "empty list"),
        (READ + ", each: node", "needs cluster.nodes"),
        (READ + ", each: nodes", "the nearest is 'node'"),
        (READ + ", transport: rmda", "the nearest is 'rdma'"),
        (READ + ", critical: maybe", "true or false"),
        (READ + ", of: baseline", "a percentage"),
        (READ + ", by: rail", "goes with spread or same"),
        (READ + ', repeats: {count: 5, rule: "2 of 3"}', "count is 5"),
        (READ + ", repeats: 0", "a whole number"),
        ("metric: storage.reed, min: 1 GB/s", "the nearest is 'storage.read'"),
        ("metric: storage.read, min: 1", "needs a unit"),
        ("metric: storage.read, min: 1 ms", "does not fit"),
        ("metric: storage.read, min: 1 gb/s", "ambiguous"),
        ("metric: storage.read, min: 1e999 GB/s", "not a number"),
        ("metric: storage.read, min: ", "has no value"),
        ("metric: storage.read, min: 90%", "needs `of`"),
        ("metric: storage.read, min: 90%, of: fleet-mean", "the nearest is 'fleet-median'"),
        ('metric: storage.read, min: 90%, of: "gate:g"', "refers to itself"),
        ('metric: storage.read, min: 90%, of: "gate:h"', "has no gate 'h'"),
        ("metric: gpu.name, min: 1", "is a text"),
        ("metric: gpu.remap_failed, max: 0, class: performance", "weaker class"),
        ("metric: gpu.temperature, max: 85 C, class: performance", "weaker class"),
        ("metric: gpu.remap_failed, max: 0, class: safety, attestable: true", "never attested"),
        ("metric: gpu.remap_failed, max: 0, retest: 1", "only a performance miss"),
        ("metric: gpu.remap_failed, max: 0, repeats: {rule: mean}", "every run"),
        ("min: 1 GB/s", "needs the key 'metric'"),
    ],
)
def test_a_mistake_in_a_gate(sd, gate, cause):
    message = refusal(sd, contract(gate))
    assert "c.yaml:4: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        ("sparse: 1", "the nearest valid key is 'spares'"),
        ("scope: prodution", "the nearest is 'production'"),
        ("scope: production", "needs cluster.nodes"),
        ("stages: [nodes]", "'node'"),
        ("cluster: {profile: h100-sxm-8x400g, nodes: a}", "h100-sxm-8x400g-ib"),
        ("cluster: {profile: health}", "needs the key 'nodes'"),
        ("cluster: {nodes: gpu[1-4]}", "put a host list in quotes"),
        ('cluster: {nodes: "n[4-1]"}', "runs backwards"),
        ("cluster: {nodes: [a, b], hosts: [{nodes: a, aliases: b}]}", "stands for both"),
        ("spares: 1", "fewer than the nodes"),
        ("exclude: [{gate: h, reason: none}]", "has no gate 'h'"),
        ("exclude: [{gate: g}]", "needs the key 'reason'"),
        ("baseline: {class: pcie}", "never compared"),
        ("site: {env: {HF_TOKEN: abc}}", "looks like a secret"),
        (waiver("h"), "has no gate 'h'"),
        (waiver(expires="03/01/2027"), "a date such as"),
        ("waivers: [{gate: g, owner: me, impact: none, expires: 2027-03-01}]", "'remedy'"),
    ],
)
def test_a_mistake_elsewhere(sd, top, cause):
    message = refusal(sd, contract(READ, top))
    assert "c.yaml:2: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("top", "name"),
    [
        ("scope: purchase\ncluster: {nodes: a}", "supplier-witnessed"),
        ("attestations: [{id: power, statement: two feeds}]", "power"),
        ("software: {driver: 580}", "software-driver"),
    ],
)
def test_a_gate_cannot_replace_another_term(sd, top, name):
    assert f"'{name}' is taken" in refusal(sd, contract(READ, top, **{name: READ}))


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 10)}]\n" for i in range(1, 10)
)
KEYS = ", ".join(f"V{i}: 1" for i in range(2001))
WHOLE_FILES = {
    "empty": ("", "the file is empty"),
    "no version": ("name: a\n", "'version' is missing"),
    "newer": ("version: 2\nnovelty: 1\n", "newer than this release"),
    "no gates": ("version: 1\n", "has no gates"),
    "tabs": ("version: 1\ngates:\n\t- id: a\n", "not tabs"),
    "two documents": (contract(READ) + "---\n" + contract(READ), "a second document"),
    "one id twice": (contract(READ) + f"  - {{id: g, {READ}}}\n", "also on line 4"),
    "size": (contract(READ) + "#" * (4 << 20), "limit"),
    "nesting": ("a: " + "[" * 100000, "nested deeper than the limit of 32"),
    "laughs": (LAUGHS, "with aliases expanded"),
    "aliases": ("a: &a x\nb: [" + "*a, " * 10001 + "]\n", "limit of 10000 aliases"),
    "keys": (contract(READ, f"site: {{env: {{{KEYS}}}}}"), "limit of 2000 keys"),
    "hosts": (contract(READ, 'cluster: {nodes: "n[1-999999999]"}'), "limit of 100000 hosts"),
}


@pytest.mark.parametrize("case", WHOLE_FILES)
def test_a_file_that_is_refused_whole(sd, case):
    text, cause = WHOLE_FILES[case]
    message = refusal(sd, text)
    assert "c.yaml" in message
    assert cause in message
