"""Output that was cut short or garbled."""

import random

import pytest
from samples import CSV, FOOTER, HEALTHY, figures, read_each

from logs import RULE

# The text with which a run is whole, where that is not its very end.
ENDS = {"nccl-tests": FOOTER, "nccom-test": "Avg bus bandwidth"}
ENDS |= {"perftest-bandwidth": RULE, "perftest-latency": RULE}
SPLINTERS = [
    *(b"\n", b"\r", b"\0", b"\xff", b"\x1b[", b"\x1b]", b'"', b",", b":", b"{", b"}", b"#", b" "),
    *(b"-1", b"0", b"1e999", b"nan", b"9" * 18, b"9" * 40, b"N/A", b"[1,2]<stdout>:", b"\nn1: "),
    *(b"n:1:1 [0] NCCL INFO via NET/", b"f(), a.cu:1, "),
]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_cut_at_any_line_is_never_ok_or_wrong(sd, name):
    text = HEALTHY[name]
    lines = text.splitlines(True)
    cuts = ["".join(lines[:count]) for count in range(len(lines) + 1)]
    *shorter, (whole,) = read_each(sd, cuts)
    assert whole["status"] == "ok"
    end = text.rindex(ENDS[name]) if name in ENDS else len(text)
    for cut, runs in zip(cuts, shorter, strict=False):
        for run in runs:
            assert run["status"] == ("ok" if len(cut) > end else "incomplete"), cut
            assert figures(run) == figures(whole)[: len(figures(run))], cut


@pytest.mark.parametrize("name", HEALTHY)
def test_a_cut_inside_a_line_is_never_ok(sd, name):
    text = HEALTHY[name]
    end = text.rindex(ENDS[name]) + len(ENDS[name]) if name in ENDS else len(text) - 1
    found = read_each(sd, [text[:length] for length in range(end - 150, end)])
    assert {run["status"] for runs in found for run in runs} == {"incomplete"}


def mutate(rng, data, others):
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(len(data) + 1)
        other = rng.choice(others)
        start = rng.randrange(len(other))
        insert = rng.choice([b"", rng.choice(SPLINTERS), other[start : start + 200]])
        data = data[:at] + insert + data[at + rng.choice([0, 0, 1, 8, 100]) :]
    return data


@pytest.mark.parametrize("name", [*HEALTHY, "csv"])
def test_garbled_input_never_crashes_a_reader(sd, name):
    rng = random.Random(name)
    texts = {key: text.encode() for key, text in {**HEALTHY, "csv": CSV}.items()}
    found = read_each(sd, [mutate(rng, texts[name], [*texts.values()]) for _ in range(300)])
    assert sum(map(bool, found)) > 20, "too few cases reach a reader"
    assert all(run["status"] == "ok" or run["reason"] for runs in found for run in runs)
