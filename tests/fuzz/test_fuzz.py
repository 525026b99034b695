"""A short pass of each fuzz target, whose cases have the same numbers every time."""

import json

import campaign
import conversations
import dialogues
import pytest
import seeds
from campaign import shown

# Beyond the seeds themselves. The targets that judge are the slow ones.
CASES = {
    "export": 2,
    "folder": 4,
    "judge": 25,
    "seal": 10,
    "storage": 10,
    "profile": 10,
    "recognised": 50,
    "named": 150,
}
SMALL = 100_000
DEPTHS = [
    ("collective", 0, '"pass": 1'),
    ("collective", 1, '"fault": "error", "rank": 1'),
    ("collective", 3, '"end": "collective"'),
    ("storage", 0, '"step": "fill"'),
    ("storage", 2, '"step": "witness"'),
    ("train", 0, '"train": "trace"'),
    ("train", 1, '"train": "silent"'),
    ("train", 2, '"end": "done"'),
    ("inference", 0, '"end": "done"'),
    ("tcp", 0, '"received_bytes": 1000000000'),
    ("tcp", 1, '"end": "tcp"'),
    ("verbs", 0, '"mtu": 4096'),
    ("netlink", 0, "eth0 has a route"),
    ("s3", 0, "commit gives 0\nread gives 6\nlook-up gives 8\nremove gives 0\nremoval gives 0"),
    ("sysfs", 0, "20 sent, 3 flaps"),
    ("slurm", 0, '"scheduled_s": 1798761601'),
    ("kubernetes", 0, '"mark": "done"'),
    ("rank_output", 0, "4 steps"),
    ("server_log", 0, '"seen": 3'),
    ("allocation", 0, "srun --jobid=7"),
    ("allocation", 2, "SLURM_GRES=gpu:4"),
    ("pods", 0, "ContainerCreating: no volume"),
    ("pods", 1, "it has ended: Evicted"),
    ("amdgpu", 0, " 2100 - 45 40 700 - 99 1024 2 2 0"),
    ("kmsg", 0, '"text": "EDAC MC0", "left_out": 1'),
    ("perftest_help", 0, '"use_cuda,ipv6-addr"'),
    *(("drill", number, '"phase": "after"') for number in range(4)),
    ("rank", 0, '"reached": 5'),
    ("keeper", 0, '"stopped": true, "due": true'),
    ("crew", 1, '"read_us"'),
]


def test_each_reader_and_target_has_a_seed_and_no_case_is_a_fault(sd):
    made = seeds.make(sd)
    formats = sd("parse", "--help").stdout.split("Formats:\n")[1].split("\n\n")[0]
    readers = {line.split()[0] for line in formats.splitlines()}
    assert readers - {seed.split(b"\n")[0].decode() for seed in made["named"]} == set()
    targets = sd(program=seeds.FUZZER, env={"SHAKEDOWN_FUZZ": ""}, status=2).stdout.split()
    assert sorted(targets) == sorted(made)

    made["folder"] = [seed for seed in made["folder"] if len(seed) < SMALL][:3]
    made["export"] = made["export"][:2]
    made["judge"] = made["judge"][::10]
    for target, paths in seeds.write(sd, made).items():
        count = len(paths) + CASES.get(target, 25)
        started, fault = campaign.fuzz(sd.folder, target, paths, count=count)
        assert not fault, f"{target}, on {sd.folder}/last-case:\n{fault}"
        assert started == count
    assert "buyer" in shown(sd, "seal", made["seal"][0]).stdout
    assert "out.tar.gz" in shown(sd, "export", made["export"][0]).stdout


@pytest.mark.lengthy
@pytest.mark.parametrize("target, number, words", DEPTHS)
def test_a_seed_still_leads_its_probe_to_the_end(sd, target, number, words):
    made = conversations.make() | dialogues.make()
    assert words in shown(sd, target, made[target][number]).stdout


@pytest.mark.parametrize("asks, portions", [(0, 1), (1, 2)])
def test_the_controller_sends_only_the_portions_that_are_asked_for(sd, asks, portions):
    case = "!@sd-more\n!@sd-ready n1 x86_64\n" + "!@sd-more\n" * asks
    assert f"{portions * 512 * 1024} bytes sent" in shown(sd, "controller", case).stdout


def test_a_child_survives_an_order_that_makes_no_sense(sd):
    for target, case, words in dialogues.nonsense():
        assert words in shown(sd, target, case).stdout, case


def test_a_target_reads_nothing_outside_its_folder(sd):
    outside = sd.folder / sd.write("outside.yaml", "version: 1\n")
    contract = seeds.CONTRACT.replace("{nodes", f"{{profile: {outside}, nodes")
    assert "Permission denied" in shown(sd, "contract", contract).stderr


def test_the_agent_starts_no_process(sd):
    start = {"type": "start", "argv": ["touch", str(sd.folder / "x")], "deadline_ms": 9000}
    shown(sd, "agent", json.dumps(start) + "\n")
    assert not (sd.folder / "x").exists()
