"""What a soak counts, whom it blames, and what a planned fault excuses."""

import pytest
from accounts import PORT, Account, begun, ended, saving
from streams import Stream

PULL = {"what": "a pull", "nodes": "n2", "from": 300, "until": 340}
DECLARED = {"planned": [{**PULL, "from": "300 s", "until": "340 s"}], "gaps": "10 min"}
FALLEN = "NVRM: Xid (PCI:0000:11:00): 79, pid=1, GPU has fallen off the bus."


def port(stream, node="n2"):
    return stream.nodes[node].ports[PORT]


def gpu(stream):
    return stream.nodes["n2"].gpus[1]


def xid(stream, code=79, part=1):
    stream.say("n2", {"telemetry": "xid", "t": stream.ms(), "part": part, "xid": code})


def away(stream, seconds=20, reboots=True):
    stream.lose("n2")
    stream.over()
    stream.now += seconds
    stream.nodes["n2"].boot_id += "-again" if reboots else ""


@pytest.mark.parametrize("is_between_legs", [False, True])
def test_only_new_events_count_and_each_names_its_part(sd, is_between_legs):
    stream = Stream()
    port(stream, "n1")["flaps"] = port(stream)["flaps"] = gpu(stream)["ecc_uncorrected"] = 7
    stream.begin()
    stream.run(300)
    port(stream)["flaps"], gpu(stream)["ecc_uncorrected"] = 9, 8
    if is_between_legs:
        stream.begin()
    account = Account(sd, ended(stream))
    assert account.failed == {"soak-flaps": {"n2"}, "soak-ecc": {"n2"}}
    assert account.value("flaps", node="n2", device="mlx5_0", port=1) == 2
    assert [account.value("ecc_uncorrected", node="n2", gpu=index) for index in (0, 1)] == [0, 1]


@pytest.mark.parametrize("after", [0, 2])
def test_a_counter_that_is_reset_counts_from_zero_and_leaves_a_gap(sd, after):
    stream = Stream()
    port(stream)["flaps"] = 7
    stream.begin()
    stream.run(300)
    port(stream)["flaps"] = after
    account = Account(sd, ended(stream))
    assert (account.value("flaps", node="n2"), account.value("gap", node="n2")) == (after, 10)
    assert "reset without a reboot" in str(account.whole["findings"])


def test_a_saturated_counter_holds(sd):
    stream = Stream()
    stream.nodes["n2"].saturated, port(stream)["flaps"] = ["flaps"], 255
    stream.begin()
    account = Account(sd, ended(stream, 620))
    assert account.missed == {"soak-flaps": set()} and "saturated" in account.says("soak-flaps")


def test_a_link_that_goes_down_counts_once_whenever_its_counter_says_so(sd):
    stream = begun()
    for up, flaps in (0, 0), (0, 1), (1, 1):
        port(stream).update(up=up, flaps=flaps)
        stream.run(30)
    assert Account(sd, ended(stream)).value("flaps", node="n2") == 1


def test_a_link_that_is_down_from_the_start_does_not_pass_by_coming_up(sd):
    stream = Stream()
    port(stream)["up"] = 0
    stream.begin()
    stream.run(600)
    port(stream)["up"] = 1
    account = Account(sd, ended(stream, 20))
    assert account.failed == {"soak-flaps": {"n2"}} and account.value("flaps", node="n2") == 1


def test_the_bit_error_rate_is_of_the_links_rate(sd):
    stream = begun()
    port(stream)["bit_errors"] = 496
    account = Account(sd, ended(stream), soak={"bit_error_rate": "1e-12"})
    assert account.value("bit_error_rate", node="n2") == pytest.approx(2e-12, abs=1e-16)
    assert account.failed == {"soak-bit-errors": {"n2"}}


@pytest.mark.parametrize(("reboots", "gate"), [(True, "soak-reboots"), (False, "soak-outages")])
def test_a_lost_node_is_blamed_alone(sd, reboots, gate):
    stream = begun()
    stream.fail(node="n1")
    away(stream, reboots=reboots)
    port(stream)["flaps"] = int(reboots)
    stream.begin()
    assert Account(sd, ended(stream)).failed == {gate: {"n2"}}


@pytest.mark.parametrize(("nodes", "flapped"), [(2, {}), (3, {"soak-flaps": {"n1"}})])
def test_a_reboot_explains_only_the_flap_of_a_single_peer(sd, nodes, flapped):
    stream = begun(nodes=nodes)
    away(stream)
    port(stream, "n1")["flaps"] = 1
    stream.begin()
    account = Account(sd, ended(stream), cluster={"nodes": f"n[1-{nodes}]"})
    assert account.failed == {"soak-reboots": {"n2"}, **flapped}


@pytest.mark.parametrize(("nodes", "fields"), [("n2", {"restartable": True}), ("n1 n2 n3", {})])
def test_a_lost_agent_or_a_controller_that_is_cut_off_is_only_a_gap(sd, nodes, fields):
    stream = begun()
    for node in nodes.split():
        stream.lose(node, **fields)
    stream.over()
    stream.now += 20
    stream.begin()
    account = Account(sd, ended(stream))
    assert account.verdict == "accept" and account.value("gap", node="n2") == 20


@pytest.mark.parametrize("reboots", [False, True])
def test_a_reboot_between_the_loads_counts(sd, reboots):
    stream = ended(begun())
    stream.nodes["n2"].boot_id += "-again" if reboots else ""
    stream.preface["load"] = "train"
    stream.begin()
    saving(stream, 620).finish()
    account = Account(sd, stream, soak={"load": "both"})
    assert account.missed == ({"soak-reboots": {"n2"}} if reboots else {})


def test_an_xid_that_both_ways_tell_of_counts_once(sd):
    stream = begun()
    xid(stream)
    stream.say("n2", {"telemetry": "kernel", "t": stream.ms(), "text": FALLEN})
    xid(stream, code=13, part=0)
    account = Account(sd, ended(stream))
    assert [account.value("xid", node="n2", gpu=index) for index in (0, 1)] == [0, 1]
    assert account.failed == {"soak-xid": {"n2"}}


def test_an_xid_of_no_known_gpu_fails_its_node(sd):
    stream = begun()
    text = FALLEN.replace("0000:11", "0000:99")
    stream.say("n2", {"telemetry": "kernel", "t": stream.ms(), "text": text})
    assert Account(sd, ended(stream)).failed == {"soak-xid": {"n2"}}


@pytest.mark.parametrize(
    ("way", "verdict"), [("none", "hold"), ("kernel", "hold"), ("both", "accept")]
)
def test_xids_that_could_not_be_seen_hold(sd, way, verdict):
    stream = begun()
    lost = "the kernel overwrote lines of its log before they were read"
    stream.say("n2", {"telemetry": "watch", "xid": way})
    if way != "none":
        stream.say("n2", {"telemetry": "trouble", "t": stream.ms(), "text": lost})
    account = Account(sd, ended(stream))
    assert account.verdict == verdict and set(account.missed) <= {"soak-xid"}


@pytest.mark.parametrize(
    ("words", "has_lost_lines", "missed"),
    [
        ("Nonfatal", False, None),
        ("Fatal", False, {"n2"}),
        (None, False, set()),
        ("Nonfatal", True, set()),
    ],
)
def test_an_xid_that_needs_the_kernels_words_does_not_pass_without(
    sd, words, has_lost_lines, missed
):
    stream = begun()
    xid(stream, code=149)
    if words:
        text = f"NVRM: Xid (PCI:0000:11:00): 149, NETIR_LINK_EVT {words} XC0 i0 Link 00"
        stream.say("n2", {"telemetry": "kernel", "t": stream.ms(), "text": text})
    if has_lost_lines:
        stream.say("n2", {"telemetry": "trouble", "text": "the kernel overwrote lines"})
    assert Account(sd, ended(stream)).missed.get("soak-xid") == missed


@pytest.mark.parametrize(("member", "gate"), [(3, "soak-wrong"), ("n2", "soak-xid")])
def test_lines_that_a_flood_dropped_prove_nothing(sd, member, gate):
    stream = begun()
    stream.end(member, "flood")
    stream.over()
    stream.begin()
    assert Account(sd, ended(stream, 400)).missed == {gate: set()}


@pytest.mark.parametrize("errors", [0, 1])
def test_amd_nodes_need_no_xids_or_throttling_but_are_held_to_ecc(sd, errors):
    stream = Stream(gpus=8)
    for node in stream.nodes.values():
        node.watch = "none"
        for values in node.gpus.values():
            values["throttle"] = None
    stream.begin()
    gpu(stream)["ecc_uncorrected"] = errors
    account = Account(sd, ended(stream, 620), cluster={"profile": "mi300x", "gpus_per_node": 8})
    assert account.missed == ({"soak-ecc": {"n2"}} if errors else {})


@pytest.mark.parametrize(("mask", "share"), [(0x4, 0), (0x40, 100 * 32 / 63)])
def test_heat_is_throttling_and_a_power_cap_is_not(sd, mask, share):
    stream = begun()
    gpu(stream)["throttle"] = mask
    account = Account(sd, ended(stream))
    assert account.value("throttled", node="n2", gpu=1) == pytest.approx(share)


@pytest.mark.parametrize(
    ("load", "fault"), [("collective", {"wrong": 3}), ("train", {"loss": None})]
)
def test_wrong_data_rejects_even_in_a_planned_fault(sd, load, fault):
    stream = saving(begun(0, load=load, planned=[PULL]), 310, lambda now: load == "train")
    stream.progress = fault
    stream.run(10)
    stream.progress = {}
    account = Account(sd, ended(stream), soak={**DECLARED, "load": load})
    assert account.verdict == "reject" and account.value("wrong") == fault.get("wrong", 1)


def test_a_pass_that_checked_nothing_holds(sd):
    stream = begun()
    stream.progress["checked"] = 0
    stream.run(10)
    stream.progress = {}
    assert Account(sd, ended(stream)).missed == {"soak-wrong": set()}


def test_a_planned_fault_is_listed_and_left_out(sd):
    stream = begun(310, planned=[PULL])
    port(stream).update(up=0, flaps=1)
    xid(stream)
    stream.run(20)
    stream.fail()
    away(stream)
    port(stream)["up"] = 1
    stream.begin()
    account = Account(sd, ended(stream), soak=DECLARED)
    assert account.verdict == "accept", account.missed
    assert str(account.whole["findings"]).count("planned, and left out of") == 3


def on_another_node(stream):
    stream.run(10)
    port(stream, "n1")["flaps"] = 1


def after_its_window(stream):
    stream.run(50)
    port(stream)["flaps"] = 1


def never_undone(stream):
    port(stream).update(up=0, flaps=1)


def behind_a_long_silence(stream):
    port(stream)["flaps"] = None
    stream.run(200)
    port(stream)["flaps"] = 5


def failing_memory(stream):
    gpu(stream)["ecc_uncorrected"] = 1


@pytest.mark.parametrize(
    ("fault", "failed"),
    [
        (on_another_node, {"soak-flaps": {"n1"}}),
        (after_its_window, {"soak-flaps": {"n2"}}),
        (never_undone, {"soak-flaps": {"n2"}}),
        (behind_a_long_silence, {"soak-flaps": {"n2"}}),
        (failing_memory, {"soak-ecc": {"n2"}}),
    ],
)
def test_a_planned_fault_excuses_no_more(sd, fault, failed):
    stream = begun(planned=[PULL])
    fault(stream)
    assert Account(sd, ended(stream), soak=DECLARED).failed == failed


@pytest.mark.parametrize(("stalls_s", "failed"), [(220, {"soak-failures": {None}}), (300, {})])
def test_nor_a_hang_that_began_before_it(sd, stalls_s, failed):
    stream = begun(stalls_s, planned=[PULL])
    stream.is_stalled = True
    stream.run(130)
    stream.over()
    stream.is_stalled = False
    stream.begin()
    assert Account(sd, ended(stream, 400), soak=DECLARED).failed == failed
