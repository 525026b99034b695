"""What `diff` makes of two dumps of the fabric."""

import json

from cabled_fabrics import Fabric, contract


def test_swapped_cables_and_a_narrow_one(sd):
    later = Fabric()
    one, other = later.link("gpu01 mlx5_0"), later.link("gpu05 mlx5_0")
    one.far, other.far = other.far, one.far
    later.link("gpu02 mlx5_3").lanes = 2
    for name, fabric in (("a", Fabric()), ("b", later)):
        sd("import", name, sd.write("dump", fabric.ibnetdiscover()), "--contract", contract(sd))
    changes = json.loads(sd("diff", "--json", "a", "b", status=1).stdout)["changes"]
    moved = {c["node"]: c for c in changes if c["kind"] == "recabled"}
    assert sorted(moved) == ["gpu01", "gpu05"]
    assert moved["gpu01"]["after"] == moved["gpu05"]["before"] == "sw-u1r0 port 1"
    assert "rdma" in moved["gpu01"]["stale"] and "intranode" not in moved["gpu01"]["stale"]
    assert {c["node"] for c in changes if c["metric"] == "cable.lanes"} == {"gpu02"}
