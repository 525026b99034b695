"""Short soaks on the simulated cluster, held against the faults that were planted."""

import json
import re

import pytest
from streams import Stream

from planted_soaks import KINDS, demo_options, mistake


def soak(sd, kind, nodes=3, hours=3, seed=1):
    result = sd(*demo_options(kind, nodes, hours, seed), "--out", "ev")
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_each_fault_is_found_and_placed(sd, kind):
    verdict, listing = soak(sd, kind)
    assert f"  {kind} " in listing
    assert mistake(verdict, listing, sd.folder / "ev") is None


@pytest.mark.parametrize("nodes", [2, 5])
def test_a_healthy_soak_is_accepted(sd, nodes):
    verdict, listing = soak(sd, None, nodes)
    assert mistake(verdict, listing, sd.folder / "ev") is None
    gaps = next(gate for gate in verdict["gates"] if gate["id"] == "soak-gaps")
    assert (gaps["state"], gaps["worst"]["value"]) == ("pass", 0)


def test_a_soak_with_a_reboot_is_judged_alike_from_its_folder(sd):
    verdict, _ = soak(sd, "soak-reboot")
    assert json.loads(sd("judge", "--json", "ev", "--at", verdict["date"]).stdout) == verdict


@pytest.mark.lengthy
def test_a_warming_room_does_not_hide_the_gpu_that_declines(sd):
    verdict, listing = soak(sd, "soak-decline", nodes=16, hours=24, seed=10)
    assert mistake(verdict, listing, sd.folder / "ev") is None


def test_samples_that_fill_several_pieces_at_once_keep_their_times(sd):
    """As the simulator's do at a thousand nodes: the second piece has the time of the first."""
    stream = Stream()
    stream.begin()
    stream.run(600)
    stream.finish()
    first, *middle, last = stream.pieces
    head = middle[-1].partition("\n")[0]
    blocks = re.findall(
        r"^@\d+ \d+\n(?:[^@\n].*\n)+", re.sub('{"shake.*\n', "", "".join(middle)), re.M
    )
    pieces = [
        head + "\n" + "".join(block for block in blocks if block.startswith(f"@{member} "))
        for member in range(stream.leader + 1)
    ]
    runs = sd.parse(sd.write("stream.log", "".join([first, *pieces, last])))
    records = [record for run in runs for record in run["measurements"]]
    assert [r["value"] for r in records if r["metric"] == "soak.gap"] == [0] * 3
