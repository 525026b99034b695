"""Watched time and gaps, and streams that are not what a run wrote."""

import json

import pytest
from accounts import PORT, Account, begun, ended, saving
from streams import Stream

ALL = {"n1", "n2", "n3"}


def test_a_healthy_soak_is_accepted(sd):
    account = Account(sd, ended(begun()))
    assert account.verdict == "accept", account.missed
    assert (account.watched_s("n2"), account.value("gap", node="n2")) == (620, 0)
    assert account.value("busbw") == pytest.approx(2**32 / 1e9 / 0.02 * 2 * 5 / 6)
    assert (account.value("legs"), account.value("ending")) == (1, "finished")


@pytest.mark.parametrize(("silent_s", "gap_s"), [(10, 0), (20, 30), (100, 110)])
def test_a_silent_sampler_leaves_a_gap_on_its_node(sd, silent_s, gap_s):
    stream = begun()
    stream.nodes["n2"].is_silent = True
    stream.run(silent_s)
    stream.nodes["n2"].is_silent = False
    account = Account(sd, ended(stream, 320 - silent_s))
    assert (account.watched_s("n2"), account.value("gap", node="n2")) == (620 - gap_s, gap_s)
    assert account.watched_s("n1") == 620
    assert set().union(*account.failed.values()) == ({"n2"} if gap_s else set())


@pytest.mark.parametrize(("before", "after", "watched_s"), [(0, None, 300), (None, 0, 310)])
def test_time_counts_only_while_the_ecc_counter_shows(sd, before, after, watched_s):
    stream = Stream()
    stream.nodes["n2"].gpus[1]["ecc_uncorrected"] = before
    stream.begin()
    stream.run(300)
    stream.nodes["n2"].gpus[1]["ecc_uncorrected"] = after
    account = Account(sd, ended(stream))
    assert account.watched_s("n2") == watched_s and account.failed["soak-duration"] == {"n2"}


@pytest.mark.parametrize(("parts", "key", "gate"), [("gpus", 1, "ecc"), ("ports", PORT, "flaps")])
def test_a_part_that_vanishes_proves_nothing(sd, parts, key, gate):
    stream = begun()
    del getattr(stream.nodes["n2"], parts)[key]
    account = Account(sd, ended(stream))
    assert account.watched_s("n2") == 300 and account.failed["soak-duration"] == {"n2"}
    assert "its samples stopped" in account.says(f"soak-{gate}")


def test_a_port_that_no_inventory_listed_cannot_vanish_either(sd):
    stream = Stream()
    stream.preface["ports"] = []
    stream.begin()
    stream.run(300)
    del stream.nodes["n2"].ports[PORT]
    account = Account(sd, ended(stream))
    assert (account.verdict, account.missed) == ("hold", {"soak-flaps": set()})


def test_a_stall_is_a_gap_on_every_node(sd):
    stream = begun()
    stream.is_stalled = True
    stream.run(90)
    stream.is_stalled = False
    account = Account(sd, ended(stream))
    assert account.failed == {"soak-gaps": ALL} and account.verdict == "hold"
    assert (account.watched_s("n1"), account.value("gap", node="n1")) == (620, 90)


@pytest.mark.parametrize(("load", "key"), [("collective", "mean_us"), ("train", "seconds")])
@pytest.mark.parametrize(("slowing", "gap_s"), [(1, 400), (10, 100)])
def test_stalls_become_usual_only_if_the_rate_shows_them(sd, load, key, slowing, gap_s):
    stream = begun(200, load=load)
    stream.progress = {"took": 100_000, key: slowing * {"mean_us": 20000, "seconds": 10}[key]}
    for _ in range(4):
        stream.is_stalled = True
        stream.run(90)
        stream.is_stalled = False
        stream.run(10)
    stream.finish()
    steps_s = 40 if (load, slowing) == ("train", 1) else 0
    assert Account(sd, stream, soak={"load": load}).watched_s("n1") == 600 - gap_s + steps_s


def test_a_load_that_stalls_for_good_has_failed(sd):
    stream = begun(620)
    stream.is_stalled = True
    stream.run(130)
    stream.over()
    account = Account(sd, stream)
    assert account.failed["soak-failures"] == {None} and account.watched_s("n1") == 620


def test_a_load_that_never_starts_holds_and_blames_nobody(sd):
    stream = begun(0)
    stream.is_stalled = True
    account = Account(sd, ended(stream, 620))
    assert (account.verdict, account.failed) == ("hold", {})
    assert "no checked pass" in account.says("soak-duration")


def test_a_load_on_some_of_the_gpus_adds_no_time(sd):
    stream = Stream()
    stream.ranks = 1
    stream.begin()
    account = Account(sd, ended(stream, 620))
    assert account.verdict == "hold" and "3 ranks for 6 GPUs" in account.says("soak-duration")


@pytest.mark.parametrize(("step_s", "watched_s", "gap_s"), [(50, 620, 50), (-100, 520, 0)])
def test_legs_add_up_and_a_clock_that_steps_adds_nothing(sd, step_s, watched_s, gap_s):
    stream = begun()
    stream.now += step_s
    stream.begin()
    account = Account(sd, ended(stream))
    assert (account.watched_s("n3"), account.value("gap", node="n3")) == (watched_s, gap_s)
    assert account.value("legs") == 2 and (account.verdict == "accept") == (watched_s > 600)


def test_a_soak_that_was_cut_off_is_not_over(sd):
    account = Account(sd, begun())
    assert (account.verdict, account.failed, account.value("ending")) == ("hold", {}, "cut")
    assert "300 of its 600 s" in account.says("soak-duration")


def test_a_replaced_gpu_starts_its_nodes_time_anew(sd):
    stream = begun()
    stream.nodes["n2"].uuids[0] = "GPU-new"
    stream.begin()
    account = Account(sd, ended(stream))
    assert account.failed == {"soak-duration": {"n2"}} and account.watched_s("n2") == 320


def test_copies_add_no_time_and_no_fault(sd):
    stream = begun(100)
    stream.say("n2", {"telemetry": "xid", "t": stream.ms(), "part": 0, "xid": 79})
    text = ended(stream, 220).text()
    account = Account(sd, "".join(2 * piece for piece in stream.pieces) + text)
    assert account.watched_s("n1") == 320 and account.value("xid", node="n2", gpu=0) == 1
    assert Account(sd, text, text).failed["soak-duration"] == ALL


def test_an_earlier_copy_of_the_log_hides_no_later_fault(sd):
    stream = begun(610)
    earlier = stream.text()
    stream.nodes["n2"].ports[PORT]["flaps"] = 1
    assert Account(sd, earlier, ended(stream, 10)).failed == {"soak-flaps": {"n2"}}


def test_times_add_up_neither_across_soaks_nor_across_loads(sd):
    first, second = ended(begun(0)), Stream(soak="second")
    second.now = first.now
    second.begin()
    assert Account(sd, first.text() + ended(second).text()).failed["soak-duration"] == ALL
    first.preface["load"] = "train"
    first.begin()
    saving(first, 320).finish()
    account = Account(sd, first, soak={"load": "both"})
    assert account.whole["gate"]["soak-duration"]["failure_count"] == 6


@pytest.mark.parametrize("agreed", ["train", "both"])
def test_one_load_does_not_stand_in_for_the_other(sd, agreed):
    account = Account(sd, ended(begun()), soak={"load": agreed})
    assert account.verdict == "hold" and "soak-duration" in account.missed


def test_soaks_of_some_nodes_each_are_no_soak_of_the_cluster(sd):
    first = ended(begun(nodes=2)).text()
    second = first.replace("n1", "n3").replace("n2", "n4").replace('"first"', '"second"')
    account = Account(sd, first, second, cluster={"nodes": "n[1-4]"})
    assert account.verdict == "hold" and "had 2 of the 4 nodes" in account.says("soak-duration")


@pytest.mark.parametrize(
    ("settings", "objection"),
    [
        ({"interval": 20, "port_interval": 20}, "`interval` at 20 s, not 10 s"),
        ({"port_interval": 50}, "`port_interval` at 50 s, not 10 s"),
        ({"warmup": 400}, "`warmup` at 400 s, not 60 s"),
        ({"wait": 900}, "`wait` at 900 s, not 600 s"),
        ({"gpus": 1}, "watched 1 of a node's 2 GPUs"),
        ({"planned": [{"nodes": "n2", "from": 0, "until": 600}]}, "does not declare"),
    ],
)
def test_a_stream_under_laxer_terms_adds_no_time(sd, settings, objection):
    account = Account(sd, ended(begun(**settings), 400))
    assert account.verdict == "hold" and objection in account.says("soak-duration")


@pytest.mark.parametrize("ports", [["mlx5_0/1"], ["mlx5_0/1", "mlx5_1/1"]])
def test_nor_does_one_that_left_a_rail_unwatched(sd, ports):
    account = Account(sd, ended(begun(ports=ports)), cluster={"rails": 2})
    is_short = "watched 1 of a node's 2 ports" in account.says("soak-duration")
    assert (set(account.missed), is_short) == (({"soak-duration"}, True), (set(), False))[
        len(ports) - 1
    ]


def test_nor_does_a_loop_of_small_messages(sd):
    stream = begun(0)
    stream.progress["size"] = 1024
    account = Account(sd, ended(stream, 620))
    assert account.verdict == "hold" and "all_reduce of 1 KiB" in account.says("soak-duration")


@pytest.mark.parametrize(
    ("job", "settings", "objection"),
    [
        ({"peak_flops": 1e15}, {}, None),
        ({}, {"model": "tiny"}, "has model tiny, and the contract gpt2-124m"),
        ({}, {"save_period": 5}, "has save_period 5, and the contract 60"),
        ({"storage": "/scratch"}, {}, "has storage /scratch"),
        ({"command": ["./idle"]}, {}, "has command ./idle"),
    ],
)
def test_nor_does_one_with_a_leg_of_another_job(sd, job, settings, objection):
    agreed = {"model": "gpt2-124m", "save_mode": "async", "save_period": 60}
    stream = Stream(load="train")
    stream.job = {"storage": "/shared", "settings": agreed}
    stream.begin()
    ended(saving(stream, 320), 0)
    stream.job |= {**job, "settings": agreed | settings}
    stream.begin()
    account = Account(sd, ended(saving(stream, 320), 0), soak={"load": "train"})
    assert set(account.missed) == ({"soak-duration"} if objection else set())
    assert not objection or objection in account.says("soak-duration")


def test_a_table_adds_no_time(sd):
    terms = json.dumps({"nodes": 3}).replace('"', '""')
    rows = [f"soak.duration,24,h,{node},collective" for node in sorted(ALL)]
    table = ["metric,value,unit,node,load", *rows, f'soak.terms,"{terms}",,,collective', ""]
    account = Account(sd, "\n".join(table))
    assert account.verdict == "hold" and "is a table" in account.says("soak-duration")


def lose_one(pieces):
    del pieces[30]


def swap_two(pieces):
    pieces[30], pieces[31] = pieces[31], pieces[30]


def cut_one_short(pieces):
    pieces[30] = pieces[30][: pieces[30].index("@1 ")] + "@1 1\n"


def garble_a_count(pieces):
    pieces[30] = pieces[30].replace("@1 ", "?1 ")


def move_one_past_the_end(pieces):
    pieces.append(pieces.pop(-2))


@pytest.mark.parametrize(
    "damage", [lose_one, swap_two, cut_one_short, garble_a_count, move_one_past_the_end]
)
def test_damaged_pieces_hold_and_blame_nobody(sd, damage):
    stream = ended(begun(), 400)
    damage(stream.pieces)
    account = Account(sd, stream)
    assert (account.verdict, account.failed) == ("hold", {}) and "soak-wrong" in account.missed


def test_a_leg_that_is_left_out_holds(sd):
    stream = begun(100)
    stream.fail()
    stream.over()
    stream.pieces = []
    stream.begin()
    account = Account(sd, ended(stream, 620))
    assert account.verdict == "hold" and "a leg before this one" in account.says("soak-wrong")
