"""A short pass of each fuzz target, whose cases have the same numbers every time."""

import json

import campaign
import seeds

# Beyond the seeds themselves. The targets that judge are the slow ones.
CASES = {"folder": 2, "judge": 5, "profile": 10, "recognised": 50, "named": 150}
SMALL = 100_000


def test_each_reader_and_target_has_a_seed_and_no_case_is_a_fault(sd):
    made = seeds.make(sd)
    formats = sd("parse", "--help").stdout.split("Formats:\n")[1].split("\n\n")[0]
    readers = {line.split()[0] for line in formats.splitlines()}
    assert readers - {seed.split(b"\n")[0].decode() for seed in made["named"]} == set()
    targets = sd(program=seeds.FUZZER, env={"SHAKEDOWN_FUZZ": ""}, status=2).stdout.split()
    assert sorted(targets) == sorted(made)

    made["folder"] = [seed for seed in made["folder"] if len(seed) < SMALL][:2]
    made["judge"] = made["judge"][::10]
    for target, paths in seeds.write(sd, made).items():
        count = len(paths) + CASES.get(target, 25)
        started, fault = campaign.fuzz(sd.folder, target, paths, count=count)
        assert not fault, f"{target}, on {sd.folder}/last-case:\n{fault}"
        assert started == count


def shown(sd, target, case):
    """What the product prints for one case."""
    sd.write("fixtures/none", "")
    env = {"SHAKEDOWN_FUZZ": target, "SHAKEDOWN_FUZZ_FIXTURES": "fixtures"}
    env["SHAKEDOWN_FUZZ_SHOW"] = "1"
    return sd(0, 1, 60, sd.write("case", case), program=seeds.FUZZER, env=env, status=0).stderr


def test_a_target_reads_nothing_outside_its_folder(sd):
    outside = sd.folder / sd.write("outside.yaml", "version: 1\n")
    contract = seeds.CONTRACT.replace("{nodes", f"{{profile: {outside}, nodes")
    assert "Permission denied" in shown(sd, "contract", contract)


def test_the_agent_starts_no_process(sd):
    start = {"type": "start", "argv": ["touch", str(sd.folder / "x")], "deadline_ms": 9000}
    shown(sd, "agent", json.dumps(start) + "\n")
    assert not (sd.folder / "x").exists()
