"""Trends, from a stream to the verdict."""

from unittest.mock import patch

import pytest
from accounts import Account, begun, ended, saving


def drifting(change, **settings):
    """`change` is called before each interval, with the share of the soak that is over."""
    stream = begun(0, **settings)
    for step in range(62):
        change(stream, step / 61)
        stream.run(10)
    return ended(stream, 0)


def test_a_steady_decline_of_5_percent_passes_the_spread_and_fails_the_trend(sd):
    """Figure W18."""
    account = Account(sd, drifting(lambda s, x: s.progress.update(mean_us=20000 / (1 - 0.05 * x))))
    assert account.failed == {"soak-decline": {None}}
    assert account.value("deviation") == pytest.approx(1.5, abs=0.05)
    assert account.value("decline") == pytest.approx(4.6, abs=0.2)  # it misses the warm-up


def test_a_slow_warm_up_is_in_no_figure(sd):
    account = Account(sd, drifting(lambda s, x: s.progress.update(mean_us=2e4 if x else 9e4)))
    assert account.verdict == "accept" and account.value("deviation") == 0


def test_a_gpu_that_clocks_down_late_is_named(sd):
    def change(stream, x):
        if x > 0.8:
            stream.nodes["n2"].gpus[1]["clock"] = 1782
            stream.progress.update(mean_us=22000, last_rank=3, last_share=90)

    account = Account(sd, drifting(change))
    assert account.failed["soak-clock-decline"] == account.failed["soak-straggle"] == {"n2"}
    assert account.value("clock_decline", node="n2", gpu=1) == 10
    assert account.record("cause")["labels"].items() >= {"node": "n2", "gpu": 1}.items()


@pytest.mark.parametrize(
    ("errors", "periods"), [(lambda x: 500 * (x > 0.5), 0), (lambda x: 5 * x, 4)]
)
def test_creeping_errors_are_a_trend_and_a_burst_is_not(sd, errors, periods):
    stream = drifting(lambda s, x: s.nodes["n2"].gpus[0].update(ecc_corrected=int(errors(x))))
    account = Account(sd, stream)
    assert account.value("ecc_creep", node="n2", gpu=0) == periods
    assert account.verdict == ("hold" if periods else "accept")


def test_a_load_that_stops_telling_who_was_last_shows_no_straggler(sd):
    stream = drifting(lambda s, x: s.progress.update(last_rank=None) if x > 0.4 else None)
    assert Account(sd, stream).missed == {"soak-straggle": set()}


def part_with(stream, column):
    return stream.nodes["n2"].host if "load" in column else stream.nodes["n2"].gpus[0]


@pytest.mark.parametrize("column", ["load_memory", "load_total", "memory"])
def test_a_leak_is_found_in_a_rank_a_loader_or_a_gpu(sd, column):
    first = part_with(begun(0), column)[column]
    stream = drifting(lambda s, x: part_with(s, column).update({column: int(first * (1 + x / 10))}))
    account = Account(sd, stream)
    assert account.failed == {"soak-memory-growth": {"n2"}}
    gpu = 0 if column == "memory" else None
    assert account.value("memory_growth", node="n2", gpu=gpu) == pytest.approx(9.4, abs=0.6)


@pytest.mark.parametrize(
    ("column", "gate"),
    [("ecc_corrected", "ecc-creep"), ("load_memory", "memory-growth"), ("memory", "memory-growth")],
)
def test_a_series_that_ends_early_has_no_trend(sd, column, gate):
    stream = begun(400)
    part_with(stream, column)[column] = None
    account = Account(sd, ended(stream, 220))
    assert account.missed == {f"soak-{gate}": set()}


@pytest.mark.parametrize(
    ("save_s", "missed"),
    [
        (lambda now: 2, {}),
        (lambda now: 2 if now < 400 else 3, {"soak-checkpoint-growth": {None}}),
        (lambda now: now < 200 and 2, {"soak-checkpoint-growth": set()}),
        (
            lambda now: now < 150 and 2,
            {"soak-checkpoints": {None}, "soak-checkpoint-growth": set()},
        ),
    ],
    ids=["steady", "slowing", "stopping", "few"],
)
def test_the_checkpoints_of_the_training_load(sd, save_s, missed):
    stream = ended(saving(begun(0, load="train"), 620, save_s), 0)
    account = Account(sd, stream, soak={"load": "train"})
    assert account.missed == missed and account.value("throughput") == 50000
    if missed == {"soak-checkpoint-growth": {None}}:
        assert (account.value("checkpoints"), account.value("checkpoint_growth")) == (10, 50)


@pytest.mark.parametrize(("draining_s", "is_steady"), [(10, True), (50, False)])
def test_steps_beside_a_checkpoint_are_no_spread_unless_they_are_most(sd, draining_s, is_steady):
    stream = begun(0, load="train")
    for _ in range(11):
        stream.run(60 - draining_s)
        step = stream.count
        stream.say(stream.leader, stream.train("save", step=step, seconds=0.1))
        stream.progress = {"tokens": 400000}
        stream.run(draining_s)
        stream.progress = {}
        stream.say(stream.leader, stream.train("commit", step=step))
    account = Account(sd, ended(stream, 0), soak={"load": "train"})
    assert (account.value("deviation") == 0) == is_steady
    assert account.value("throughput") < 50000


def test_samples_in_the_second_piece_of_one_time_are_in_the_trends(sd):
    stream = begun(0)
    for _ in range(5):
        said = []
        with patch.multiple(stream, say=lambda *row, to=said: to.append(row), flush=lambda: None):
            stream.run(130)
        for members in ("n1", "n2"), ("n3", stream.leader):
            for row in sorted(said, key=lambda row: stream.member(row[0])):
                if row[0] in members:
                    stream.say(*row)
            stream.flush()
    assert Account(sd, ended(stream, 0)).missed == {}
