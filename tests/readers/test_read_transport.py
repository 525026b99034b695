"""What NCCL's debug output proves about the transport, and for which run."""

import pytest
from samples import HEADING, channel, debug_line, nccl_with_debug, read, read_one

from logs import nccl_log

RDMA, SOCKET = channel("NET/IB/3/GDRDMA"), channel("NET/Socket/0")
LIBFABRIC = channel("NET/AWS Libfabric/0")
PROOFS = {
    "GPUDirect": (RDMA, "rdma", True),
    "host memory": (channel("NET/IB/3"), "rdma", False),
    "PXN": (channel("NET/IB/1(2)/GDRDMA"), "rdma", True),
    "suffixes": (channel("NET/IBext_v11/0/GDRDMA(PCI)/Shared"), "rdma", True),
    "SHARP": (channel("COLLNET/SHARP/0/GDRDMA"), "rdma", True),
    "GPUDirect in part": (RDMA + channel("NET/IB/3"), "rdma", False),
    "EFA": (debug_line("NET/OFI Selected provider is efa") + LIBFABRIC, "rdma", False),
    "libfabric on TCP": (debug_line("Selected Provider is tcp") + LIBFABRIC, "socket", False),
    "libfabric on anything": (LIBFABRIC, None, False),
    "unknown plugin": (channel("NET/Acme/0"), None, False),
    "socket": (SOCKET, "socket", False),
    "one socket among many": (RDMA + SOCKET + RDMA, "socket", False),
    "TCP with GPUDirect": (channel("NET/GPUDirectTCPX/0/GDRDMA"), "socket", True),
    "announced socket": (debug_line("Using network Socket"), "socket", None),
    "announced IB": (debug_line("NET/IB : Using [RO]; OOB eth0"), None, None),
    "only the channels inside a node": (channel("P2P/CUMEM"), None, None),
    "multi-node NVLink": (channel("P2P/MNNVL"), "local", None),
    "nothing": ("", None, None),
}


def transports(runs):
    return [run["facts"].get("transport") for run in runs]


@pytest.mark.parametrize("case", PROOFS)
def test_proof_of_transport(sd, case):
    lines, transport, gpudirect = PROOFS[case]
    facts = read_one(sd, nccl_with_debug(lines))["facts"]
    assert (facts.get("transport"), facts.get("gpudirect")) == (transport, gpudirect)


@pytest.mark.parametrize("via", ["P2P/CUMEM", "SHM/direct/direct"])
def test_one_node_is_local_whatever_network_it_loaded(sd, via):
    log = nccl_with_debug(debug_line("Using network Socket") + channel(via), hosts=["gpu001"])
    assert transports(read(sd, log)) == ["local"]


def test_channel_lines_may_follow_the_heading(sd):
    log = nccl_log(transport=None).replace(HEADING + "\n", HEADING + "\n" + RDMA)
    assert transports(read(sd, log)) == ["rdma"]


def test_debug_output_on_its_own(sd):
    run = read_one(sd, RDMA + channel("NET/IB/0/GDRDMA", "gpu002:7"))
    assert (run["format"], run["measurements"]) == ("nccl-debug", [])
    assert (run["facts"]["transport"], run["facts"]["hosts"]) == ("rdma", ["gpu001", "gpu002"])


def test_each_run_has_its_own_transport(sd):
    log = "".join(nccl_log(transport=each) for each in ("rdma", "socket", None, "rdma"))
    assert transports(read(sd, log)) == ["rdma", "socket", None, "rdma"]


def test_a_line_outside_its_run_can_only_spoil(sd):
    assert transports(read(sd, nccl_log(transport=None) + RDMA)) == [None]
    assert transports(read(sd, RDMA + nccl_log(transport=None))) == [None]
    assert transports(read(sd, nccl_log() + SOCKET)) == ["socket"]
    assert transports(read(sd, channel("NET/Socket/0", "other:1") + nccl_log())) == ["socket"]


def test_an_early_line_goes_to_the_run_of_its_process(sd):
    log = nccl_log() + channel("NET/Socket/0", "gpu002:5008") + nccl_log(pid=5000)
    assert transports(read(sd, log)) == ["rdma", "socket"]


def test_under_pdsh_another_host_speaks_for_the_run_of_its_process(sd):
    first, second = (
        "".join("gpu001: " + line for line in nccl_log(pid=pid).splitlines(True))
        for pid in (4000, 5000)
    )
    fallback = "gpu002: " + channel("NET/Socket/0", "gpu002:5008")
    second = second.replace("gpu001: " + HEADING, fallback + "gpu001: " + HEADING)
    assert transports(read(sd, first + second)) == ["rdma", "socket"]


NVLS = "NVLS multicast support is available on dev 0"
CHANNELS = "24 coll channels, 24 collnet channels, {} nvls channels, 32 p2p channels"
COLLNET = "CollNet 00/0 : 0 [send] via COLLNET/SHARP/0/GDRDMA"
OFFLOADS = {
    "nothing": (["NET/Plugin: Loaded coll plugin SHARP (v6)"], None, None),
    "supported": ([NVLS, CHANNELS.format(16), "Connected NVLS tree"], "available", None),
    "no channels": ([NVLS, CHANNELS.format(0)], "off", None),
    "one rank without": ([NVLS, NVLS.replace("is ", "is not ")], "off", None),
    "turned off": (["NCCL_NVLS_ENABLE set by environment to 0."], "off", None),
    "chosen": ([NVLS, "AllReduce: 8 Bytes -> Algo NVLS proto SIMPLE"], "used", None),
    "chosen by number": ([COLLNET, "8 Bytes -> Algo 3 proto 2 time 1.0"], None, "used"),
    "passed over": ([COLLNET, "AllReduce: 8 Bytes -> Algo RING proto LL"], None, "available"),
    "CollNet failed": ([COLLNET, "Cannot initialize CollNet, using point-to-point"], None, "off"),
    "no CollNet": (["NCCL_COLLNET_ENABLE set by environment to 0."], None, "off"),
}


@pytest.mark.parametrize("case", OFFLOADS)
def test_available_is_not_used(sd, case):
    lines, nvls, sharp = OFFLOADS[case]
    facts = read_one(sd, nccl_with_debug("".join(map(debug_line, lines))))["facts"]
    assert (facts.get("nvls"), facts.get("sharp")) == (nvls, sharp)
    assert not {"offload", "algorithm"} & set(facts)


def test_settings_are_sorted_and_leave_out_the_incidental(sd):
    lines = [
        "NCCL_SOCKET_IFNAME set by environment to eth0",
        "NCCL_SOCKET_IFNAME set to eth0",
        "NCCL_IB_HCA set to =mlx5_0,mlx5_1",
        "NCCL_BUFFSIZE set by environment to 8388608.",
        "NCCL_ALGO set by environment to Ring, Tree",
        "NCCL_HOSTID set by environment to h1",
        "NCCL_COMM_ID set by environment to a:1",
        "P2P Chunksize set to 131072",
    ]
    debug = "".join(map(debug_line, lines))
    for log in debug, nccl_with_debug(debug):
        facts = read_one(sd, log)["facts"]
        assert facts["algorithm"] == "ring,tree"
        assert facts["nccl_settings"] == (
            "NCCL_ALGO=Ring,Tree NCCL_BUFFSIZE=8388608 NCCL_IB_HCA==mlx5_0,mlx5_1 "
            "NCCL_SOCKET_IFNAME=eth0"
        )
