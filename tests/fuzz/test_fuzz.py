"""A short pass of each fuzz target, whose cases have the same numbers every time."""

import campaign
import seeds

# Beyond the seeds themselves. The targets that judge are the slow ones.
CASES = {"folder": 2, "judge": 5, "contract": 20, "profile": 10, "recognised": 100, "named": 200}
SMALL = 100_000


def test_each_reader_and_target_has_a_seed_and_no_case_is_a_fault(sd):
    made = seeds.make(sd)
    formats = sd("parse", "--help").stdout.split("Formats:\n")[1].split("\n\n")[0]
    readers = {line.split()[0] for line in formats.splitlines()}
    assert readers - {seed.split(b"\n")[0].decode() for seed in made["named"]} == set()
    targets = sd(program=campaign.FUZZER, env={"SHAKEDOWN_FUZZ": ""}, status=2).stdout.split()
    assert sorted(targets) == sorted(made)

    made["folder"] = [seed for seed in made["folder"] if len(seed) < SMALL][:3]
    made["judge"] = made["judge"][::10]
    for target, paths in seeds.write(sd, made).items():
        count = len(paths) + CASES.get(target, 60)
        started, fault = campaign.fuzz(sd.folder, target, paths, count=count)
        assert not fault, f"{target}, on {sd.folder}/last-case:\n{fault}"
        assert started == count
