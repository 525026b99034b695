"""The bounded fill that follows the burst."""

import json
import os

import pytest

from storage_jobs import contract, figure, section

DECLINE = {"id": "decline", "metric": "storage.fill_decline", "max": "50%"}


def steps(lines, name):
    return [each for each in lines if each.get("step") == name and "work" in each]


@pytest.mark.parametrize(
    ("fill", "more", "words"),
    [
        ("96%", {}, "95% at most"),
        ("0%", {}, "above 0%"),
        ("1 KiB", {}, "`fill` lies between"),
        ("1 GiB", {"engine": "fio"}, "our own probe"),
    ],
)
def test_a_bad_fill_is_refused(sd, fill, more, words):
    file = contract(sd, "a", section("/fs", "write", write={"fill": fill}, **more))
    assert words in sd("explain", file, status=2).stderr


def probe(sd, folder, fill):
    storage = section(folder, "write", write={"fill": fill})
    sd.write("job.json", json.dumps({"hosts": ["a"], "storage": storage}))
    text = sd("probe", "storage", "--raw", "--job=job.json").stdout
    assert os.listdir(folder) == []
    return storage, [json.loads(line) for line in text.splitlines()]


def write_log(sd, lines):
    return sd.write("fill.log", "".join(json.dumps(line) + "\n" for line in lines))


def test_it_stays_within_its_bytes_and_sets_its_end_against_its_start(sd):
    (folder := sd.folder / "fs").mkdir()
    storage, lines = probe(sd, folder, "3 MiB")
    for step in steps(lines, "fill"):
        step["seconds"] = 1
    steps(lines, "fill")[-1]["seconds"] = 4
    log = write_log(sd, lines)
    [run] = sd.parse(log)
    assert figure(run, "storage.filled") == 10 * 256 * 1024
    assert figure(run, "storage.fill_decline") == pytest.approx(75)
    assert 0 < figure(run, "storage.fill_level", part="last") < 100

    def judged(agreed):
        gates = sd.judge("--contract", contract(sd, "a", agreed, [DECLINE]), log)["gate"]
        return gates["storage-fill-tested"]["state"], gates["decline"]["state"]

    assert judged(storage) == ("pass", "fail")
    assert judged(section(folder, "write", write={"fill": "4 MiB"})) == ("not-tested",) * 2
    lines.remove(steps(lines, "fill")[4])
    write_log(sd, lines)
    assert judged(storage) == ("not-tested",) * 2


@pytest.mark.parametrize("fill", ["4000 TiB", "0.0000001%"])
def test_nothing_is_filled_without_room(sd, fill):
    (folder := sd.folder / "fs").mkdir()
    _, lines = probe(sd, folder, fill)
    [run] = sd.parse(write_log(sd, lines))
    assert (run["status"], steps(lines, "fill")) == ("incomplete", [])
    assert "too full: the fill needs" in run["reason"]
