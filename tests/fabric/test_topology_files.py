"""The formats that name leaves, and the topology of a contract."""

import json

import pytest

from cabled_fabrics import RAIL_MAP, Fabric, contract
from recorded import corpus_facts

GROUPS = "node,rail,leaf\nn1,,a\nn2,,a\nn3,,b\n"


def as_csv(sd, text):
    return sd("topology", sd.write("t", text), "--csv", status=0).stdout


@pytest.mark.parametrize(
    "text",
    [
        "node,rail,leaf,rack\nn1,0,a,r\nn2,0,a,r\n",
        "# by hand\nRack; Leaf ;Cable;RAIL;Node\r\nr;a;x;00;n1\r\n\r\n#;;;;\r\nr;a;;0;n2",
        'node\trail\tleaf\track\n"n[1-2]"\t0\ta\tr\nnode\trail\tleaf\track\nn2\t0\ta\n',
        "node,rail,leaf,rack\nn1,0,a,r\nn2,0,a,r\n".encode("utf-16"),
        "\x1b[1mnode,rail,leaf,rack\x1b[0m\nn1,0,\x1b[31ma\x1b[m,r\nn2,0,a,r\n",
    ],
)
def test_variants_of_a_table(sd, text):
    assert as_csv(sd, text) == "node,rail,leaf,rack\nn1,0,a,r\nn2,0,a,r\n"


@pytest.mark.parametrize(
    "text",
    [
        GROUPS,
        "leaf,node\na,n[1-2]\nb,n3\n",
        "# SwitchName=x Nodes=n9\nswitchname=a \\\n nodes=n[1-2] # two\n"
        "SwitchName=b Nodes=n[2-3]\nSwitchName=top Switches=a,b\n",
        "$ scontrol show topology\nSwitchName=top Level=1 Nodes=n[1-3] Switches=a,b\n"
        "SwitchName=a Level=0 LinkSpeed=1 Nodes=n[1-2]\nSwitchName=b Level=0 Nodes=n3\n",
        "BlockName=a BlockIndex=0 Nodes=n[1-2] BlockSize=2\nBlockName=b Nodes=n3\n"
        "BlockName=c Nodes=(null)\nAggregatedBlock=a,b BlockIndex=2 Nodes=n[1-3]\nBlockSizes=2\n",
        """
        - {topology: flat, cluster_default: true, flat: true}
        - topology: racks
          block: {blocks: [{block: z, nodes: "n[1-3]"}]}
        - topology: switches
          tree:
            switches:
              - {switch: top, children: "a,b"}
              - {switch: a, nodes: "n[1-2]"}
              - {switch: b, nodes: n3}
        """,
        "- topology: t\n  block:\n    blocks: [{block: a, nodes: 'n1,n2'}, {block: b, nodes: n3}]",
    ],
)
def test_groups_of_nodes(sd, text):
    assert as_csv(sd, text) == GROUPS


@pytest.mark.parametrize(
    ("key", "above"),
    [
        ("fabric.topograph.run/tier-0", "fabric.topograph.run/tier-1"),
        ("network.topology.nvidia.com/leaf", "topology.k8s.aws/network-node-layer-3"),
        ("topology.k8s.aws/network-node-layer-3", "topology.k8s.aws/network-node-layer-2"),
        ("topology.k8s.aws/network-node-layer-4", "topology.k8s.aws/network-node-layer-3"),
        ("cloud.google.com/gce-topology-subblock", "cloud.google.com/gce-topology-block"),
        ("oci.oraclecloud.com/rdma.local_block_id", "oci.oraclecloud.com/rdma.network_block_id"),
    ],
)
def test_kubernetes_labels(sd, key, above):
    nodes = {f"n{n}": {above: "top", key: leaf} for n, leaf in enumerate("aab", 1)}
    nodes["head"] = {"kubernetes.io/os": "linux"}
    items = [{"metadata": {"name": name, "labels": labels}} for name, labels in nodes.items()]
    assert as_csv(sd, "$ kubectl\n" + json.dumps({"items": items}, indent=4) + "\n$") == GROUPS
    table = "NAME STATUS ROLES AGE VERSION LABELS\n" + "".join(
        f"{name}  Ready  <none>  3d  v1.31.0  {','.join(map('='.join, labels.items()))}\n"
        for name, labels in nodes.items()
    )
    assert as_csv(sd, table) == GROUPS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("host,switch\nn1,a\n", "is no topology that we read"),
        ("node,rail,leaf\n", "puts no node on a leaf"),
        ("node,rail,leaf\nn1,0\n", "t:2: the row has no leaf"),
        ("node,rail,leaf\nn1,0,a\nn1,00,b\n", "t:3: n1 rail 0 is on both a and b"),
        ("node,rail,leaf,rack\nn1,0,a,x\nn1,1,b,y\n", "t:3: n1 is in both rack x and rack y"),
        ("node,rail_id,leaf\nn1,0,a\n", "must be named 'rail'"),
        ("node,leaf,leaf\nn1,a,a\n", "appears twice"),
        (b"\nSwitchName=a Nodes=n1\nSwitchName=b Nodes=n[2\n", "t:3: "),
        ("- topology: t\n  flat: true\n", "none of its topologies is a tree"),
        ('{"items": [{"metadata": {"name": "n1"}}]}', "no node has a label"),
        ('{"items": [{"metadata": {"name"', "t:1: "),
    ],
)
def test_mistakes_are_named(sd, text, message):
    assert message in sd("topology", sd.write("t", text), status=2).stderr


def terms(sd, name):
    return " ".join(sd("explain", name, status=0).stdout.split())


def test_a_contract_takes_its_own_nodes_and_fills_gaps_from_hosts(sd):
    sd.write("site/t.csv", "node,rail,leaf,rack\nN1.example,0,a,r1\nib1,1,b,\nn2,0,a,\nx,0,z,\n")
    sd.write(
        "site/c.yaml",
        """
        version: 1
        cluster:
          nodes: n[1-2]
          rails: 2
          topology: t.csv
          fabric: {coverage: smoke, engine: verbs, traffic_class: 0, gid_index: 3, rdma_cm: true,
                   duration: 2 s}
          hosts:
            - {nodes: n1, aliases: ib1, leaf: unused, rack: old}
            - {nodes: n2, leaf: g, devices: "mlx5_[1-2]"}
        gates: [{id: a, metric: cable.narrow, max: 0}]
        """,
    )
    text = terms(sd, "site/c.yaml")
    assert "switch a n[1-2] on rail 0 switch b n1 on rail 1 stages" in text
    assert "rack r1 n1" in text and "devices mlx5_1, mlx5_2 n2" in text
    assert "coverage smoke engine verbs traffic class 0 GID index 3 rdma_cm yes" in text
    assert "test duration 2 s" in text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,rail,leaf\ngpu01,2,a\n", "gpu01 on rail 2, and cluster.rails are 0, 1"),
        ("node,rail,leaf\nother,0,a\n", "names none of cluster.nodes"),
        ("node,rail,leaf\ngpu01,0,a\nGPU01,0,b\n", "under two names"),
        (Fabric().ibnetdiscover()[:-300], "cut short"),
    ],
)
def test_a_map_that_does_not_fit_is_refused(sd, text, message):
    name = contract(sd, f"topology: {sd.write('t', text)}")
    assert message in sd("explain", name, status=2).stderr


def test_a_dump_can_be_the_map(sd):
    sd.write("dump", Fabric().ibnetdiscover())
    name = contract(sd, "topology: dump, nic: {devices: [mlx5_3, mlx5_0]}")
    assert "switch sw-u0r0 gpu[01-04] on rail 1" in terms(sd, name)
    assert "inferred from the cabling" in sd("explain", contract(sd, "topology: dump")).stderr


def test_the_map_is_frozen_and_an_edit_is_an_amendment(sd):
    dump = sd.write("dump", Fabric().ibnetdiscover())
    sd("import", "ev", dump, "--contract", contract(sd), status=0)
    sd.write("map.csv", RAIL_MAP.replace("gpu01,0,L0", "gpu01,0,L2"))
    assert sd.judge("ev")["verdict"] == "accept"
    sd("import", "ev", dump, "--contract", "c.yaml", status=0)
    (sd.folder / "map.csv").unlink()
    verdict = sd.judge("ev")
    assert verdict["verdict"] == "reject"
    changes = verdict["amendments"][0]["changes"]
    assert 'switch L0 was "gpu[01-04] on rail 0" and is "gpu[02-04] on rail 0"' in changes


def test_recorded_slurm_topologies(sd, corpus):
    files = {k: v for k, v in corpus_facts(corpus, "slurm").items() if "/topology" in k}
    assert len(files) == 3
    for name, facts in files.items():
        leaves = json.loads(sd("topology", corpus / name, "--json", status=0).stdout)["leaves"]
        if "blocks" in facts:
            sizes = [len(leaf["nodes"]) for leaf in leaves]
            assert sizes == [int(facts["block_size"])] * int(facts["blocks"])
        else:
            assert facts["switches_by_level"].startswith(f"0={len(leaves)},")
