"""The section `train`: its mistakes, the gates that it brings, and the jobs that it plans."""

import json

import pytest

from training_jobs import Job, plain


def contract(sd, gates=(), nodes=4, more=None, **train):
    cluster = {"nodes": f"n[1-{nodes}]", "gpus_per_node": 8}
    whole = {"version": 1, "cluster": cluster, "train": {"storage": "/fs", **train}, **(more or {})}
    return sd.write("c.yaml", json.dumps({**whole, "gates": list(gates)}))


def jobs(sd, *args, **options):
    """The job files of a dry run."""
    flags = ["--dry-run", "--launcher=ssh", "--contract", contract(sd, *args, **options)]
    result = sd("run", "train", *flags, status=0)
    lines = (result.stdout + result.stderr).splitlines()
    return [json.loads(line.split("job.json: ")[1]) for line in lines if "job.json: " in line]


def outline(planned):
    return [(job["tier"], job["job"], len(job["hosts"])) for job in planned]


@pytest.mark.parametrize(
    ("train", "words"),
    [
        ({"storage": "here"}, "a path on the nodes"),
        ({"model": "gpt9"}, "gpt2-124m"),
        ({"python": "apptainer exec x python"}, "a list of words"),
        ({"command": "x", "model": "tiny"}, "`model` applies only to the reference job"),
        ({"per": "node"}, "applies only to a `command`"),
        ({"tier": "sustained"}, "needs a `duration`"),
        ({"duration": "1 h"}, "no other takes one"),
        (
            {"tier": "sustained", "duration": "1 h", "checkpoint": {"period": "30 min"}},
            "three times",
        ),
        ({"checkpoint": {"every": 61}}, "do not hold two checkpoints"),
        ({"sweep": [2, 8]}, "the cluster's 4, not '8'"),
        ({"sweep": [3], "batch": "global"}, "cannot be shared evenly by 3"),
        ({"resize": 4}, "below the cluster's 4 nodes"),
        ({"resize": 2, "tier": "smoke"}, "a tier above smoke"),
        ({"steps": 20}, "under half of the 20 steps"),
        ({"wait": "0 s"}, "above zero"),
        ({"steeps": 3}, "steps"),
    ],
)
def test_a_mistake_is_named(sd, train, words):
    assert words in sd("explain", contract(sd, **train), status=2).stderr


def test_jobs_go_from_narrow_to_wide_and_from_short_to_long(sd):
    rate = {"id": "r", "metric": "train.throughput", "min": "1 tokens/s", "repeats": 2}
    assert outline(jobs(sd, [rate], nodes=8, tier="sustained", duration="2 h")) == [
        ("benchmark", "sweep", 2), ("smoke", "full", 8), ("benchmark", "sweep", 4),
        ("benchmark", "full", 8), ("benchmark", "full", 8),
        ("benchmark", "data", 8), ("benchmark", "recovery", 8), ("sustained", "full", 8),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("where", "train"),
    [
        (None, {"tier": "smoke"}),
        (None, {"sweep": [4]}),
        (None, {"batch": "global"}),
        (None, {"steps": 19, "warmup": 2}),
        ({"job": "canary"}, {}),
        ({"job": "sweep"}, {}),
        ({"tier": "smoke", "nodes": 2}, {}),
        ({"ranks": 2}, {}),
    ],
)
def test_the_canary_runs_unless_the_sweep_can_replace_it(sd, where, train):
    gates = [{"id": "g", "metric": "train.steps", "where": where, "min": 1}] if where else []
    planned = outline(jobs(sd, gates, nodes=8, **train))
    assert planned[:2] == [("smoke", "canary", 2), ("smoke", "full", 8)]


def test_a_command_gets_neither_the_data_job_nor_a_kill(sd):
    planned = jobs(sd, command="run $RANK", sweep=[], manifest={"model": "a=b"})
    assert outline(planned) == [("smoke", "full", 4), ("benchmark", "full", 4)]
    assert planned[0]["command"] == ["/bin/sh", "-c", "run $RANK"]
    assert planned[0]["manifest"] == {"model": "a=b"}
    assert [len(job["lives"]) for job in planned] == [1, 1]


def test_a_global_batch_is_the_same_at_every_size(sd):
    planned = jobs(sd, nodes=8, batch="global", accumulation=3, sweep=[1, 6])
    batches = {len(job["hosts"]) * job["settings"]["accumulation"] for job in planned[1:]}
    assert batches == {24}


@pytest.mark.parametrize("resize", [1, 2, 3])
def test_a_resize_keeps_the_global_batch(sd, resize):
    job = jobs(sd, resize=resize)[-1]
    usual = job["settings"]["accumulation"]
    assert [life["nodes"] for life in job["lives"]] == [4, 4, resize, 4]
    assert len({x["nodes"] * x["settings"].get("accumulation", usual) for x in job["lives"]}) == 1


def judge(sd, logs, gates=(), **options):
    names = [sd.write(f"{i}.log", job.text()) for i, job in enumerate(logs)]
    return sd.judge("--contract", contract(sd, gates, **{"ranks_per_node": 1, **options}), *names)


def smoke(nodes=4, seconds=1.0, **plan):
    job = (
        Job(nodes, tier="smoke", **plan)
        .launch()
        .steps(80, seconds)
        .save()
        .steps(20, seconds)
        .finish()
    )
    return job.launch().restore(80).steps(10, seconds).finish().trace()


RATE = {"id": "rate", "metric": "train.throughput", "min": "100000 tokens/s"}


def test_a_healthy_smoke_job_meets_the_smoke_tier(sd):
    assert judge(sd, [smoke()], [RATE], tier="smoke")["verdict"] == "accept"


def held_for(verdict, gate):
    assert verdict["verdict"] == "hold" and verdict["gate"][gate]["state"] == "not-tested"
    return " ".join(each["reason"] for each in verdict["gate"][gate]["reasons"])


def test_jobs_on_the_halves_of_a_cluster_do_not(sd):
    halves = [smoke(2), smoke(2, 1.01)]
    halves[1].hosts[:] = ["n3", "n4"]
    assert "ran on 2 of the 4 nodes" in held_for(judge(sd, halves, tier="smoke"), "train-smoke")
    assert judge(sd, [smoke(3)], tier="smoke", more={"spares": 1})["verdict"] == "accept"


def on_cpus():
    job = smoke()
    next(x for x in job.lines if (x["train"], x.get("rank")) == ("ready", 3))["accelerator"] = "cpu"
    return job


@pytest.mark.parametrize(
    ("job", "train", "words"),
    [
        (smoke, {"model": "7b"}, "model gpt2-124m, and the contract 7b"),
        (smoke, {"ranks_per_node": 8}, "4 ranks, and not 8 on each node"),
        (smoke, {"command": "ours"}, "command none, and the contract /bin/sh -c ours"),
        (on_cpus, {}, "ran on CPUs"),
        (lambda: smoke(storage="/dev/shm"), {}, "storage /dev/shm, and the contract /fs"),
        (lambda: smoke(peak_flops=1e12), {}, "peak_flops 1000000000000, and the contract 0"),
        (lambda: smoke(settings={"loader": "synthetic"}), {}, "loader synthetic"),
        (lambda: smoke(settings={"warmup": 50}), {}, "warmup 50, and the contract 10"),
    ],
)
def test_another_job_than_the_contracts_proves_nothing(sd, job, train, words):
    assert words in held_for(judge(sd, [job()], tier="smoke", **train), "train-smoke")


def test_but_its_faults_count(sd):
    other = smoke(storage="/other")
    next(x for x in other.lines if x["train"] == "step")["loss"] = None
    assert judge(sd, [smoke(), other], tier="smoke")["gate"]["train-finite"]["state"] == "fail"


def test_a_sustained_job_without_its_kill_proves_nothing(sd):
    verdict = judge(sd, [plain(4, tier="sustained")], tier="sustained", duration="40 s")
    assert "kills 0, and the contract 1" in held_for(verdict, "train-sustained")


@pytest.mark.parametrize(("startup", "state"), [(1, "pass"), (3600, "fail")])
def test_a_window_that_is_mostly_start_up_holds(sd, startup, state):
    job = Job(4, tier="sustained").launch(startup=(1, startup))
    job.steps(10, (3700 - startup) / 10).finish()
    gate = judge(sd, [job], tier="sustained", duration="1 h", recovery=False)["gate"]
    assert (gate["train-sustained"]["state"], gate["goodput-window"]["state"]) == ("pass", state)


def test_neither_a_table_nor_loose_events_stand_in_for_a_tier(sd):
    rows = 'metric,value,unit,tier,hosts\ntrain.duration,4000,s,sustained,"n1,n2,n3,n4"\n'
    events = Job(4).launch().steps(10, 400).all_say("end").lines[1:]
    for event in events:
        event["host"] = f"n{event['rank'] + 1}"
    loose = "".join(json.dumps(x) + "\n" for x in events)
    terms = contract(sd, tier="sustained", duration="1 h", recovery=False)
    for name, text, words in [("m.csv", rows, "is a table"), ("e.log", loose, "none of the")]:
        verdict = sd.judge("--contract", terms, "--set=tier=sustained", sd.write(name, text))
        assert words in held_for(verdict, "train-sustained")


def test_each_job_of_the_tier_must_have_run(sd):
    verdict = judge(sd, [plain(4), plain(2, job="sweep")], sweep=[1, 2])
    assert "no result for nodes=1" in held_for(verdict, "train-sweep")
    assert "no train.loader_rate" in held_for(verdict, "train-data")
    assert judge(sd, [plain(2, job="sweep")])["gate"]["train-sweep"]["state"] == "pass"


def test_the_smoke_jobs_reload_is_its_own(sd):
    unloaded = Job(4, tier="smoke").launch().steps(80).save().steps(20).finish().trace()
    other = Job(4, job="recovery").launch().steps(5).save().steps(5).finish()
    other.launch().restore(5).steps(5).finish()
    verdict = judge(sd, [unloaded, other], tier="smoke")
    assert [x["id"] for x in verdict["gates"] if x["effect"] != "accept"] == ["checkpoint-reloads"]


def test_a_lower_tier_never_satisfies_a_higher_one(sd):
    goodput = {"id": "goodput", "metric": "goodput.provider", "min": "1%"}
    gate = judge(sd, [smoke()], [RATE])["gate"]
    assert gate["rate"]["state"] == gate["train-benchmark"]["state"] == "not-tested"
    gate = judge(sd, [smoke(), plain(4)], [RATE, goodput], tier="sustained", duration="1 h")["gate"]
    assert gate["rate"]["state"] == gate["train-benchmark"]["state"] == "pass"
    assert gate["goodput"]["state"] == gate["train-sustained"]["state"] == "not-tested"


def test_a_sustained_job_that_is_short_or_slow_fails(sd):
    logs = [plain(4), plain(4, seconds=2, tier="sustained")]
    gate = judge(sd, logs, [RATE], tier="sustained", duration="1 h", recovery=False)["gate"]
    assert gate["rate"]["state"] == gate["train-sustained"]["state"] == "fail"


def test_a_limit_for_the_cluster_passes_over_the_sweep_unless_it_names_it(sd):
    pair = {**RATE, "id": "pair", "where": {"nodes": 2}}
    gate = judge(sd, [plain(2, job="sweep"), plain(4)], [RATE, pair])["gate"]
    assert (gate["rate"]["state"], gate["pair"]["state"]) == ("pass", "fail")


def test_unexplained_time_holds_the_verdict(sd):
    job = smoke()
    for line in job.lines:
        line["t"] += 30 * (line["t"] > job.now - 100)
    verdict = judge(sd, [job], tier="smoke")
    assert verdict["verdict"] == "hold"
    assert [x["id"] for x in verdict["gates"] if x["effect"] != "accept"] == ["goodput-explained"]


def test_the_profile_alone_does_not_make_a_production_workload(sd):
    more = {"scope": "production", "stages": ["train"]}
    for gates, state in [([], "not-tested"), ([RATE], "pass")]:
        verdict = judge(sd, [smoke()], gates, tier="smoke", more=more)
        assert verdict["gate"]["scope:workload"]["state"] == state


def test_a_job_on_cpus_does_not_make_a_production_workload(sd):
    more = {"scope": "production", "stages": ["train"]}
    on_cpus = {"tier": "smoke", "device": "cpu", "precision": "bf16"}
    job = smoke(settings={"warmup": 2, "device": "cpu"})
    gate = judge(sd, [job], [RATE], more=more, **on_cpus)["gate"]
    assert (gate["rate"]["state"], gate["scope:workload"]["state"]) == ("pass", "not-tested")


def test_words_that_sites_used_as_labels_or_metrics_stay_theirs(sd):
    gate = {"id": "g", "metric": "checkpoint.ours", "where": {"steps": 3}, "max": "5 s"}
    sd.write("c.yaml", json.dumps({"version": 1, "labels": {"job": "detail"}, "gates": [gate]}))
    sd.write("m.csv", "metric,value,unit,job,steps,step\ncheckpoint.ours,4,s,7,3,last\n")
    verdict = sd.judge("--contract", "c.yaml", "m.csv")
    assert verdict["verdict"] == "accept" and verdict["gate"]["g"]["stages"] == []


def test_a_broken_job_is_shown_once_for_all_the_gates_that_it_fails(sd):
    log = sd.write("job.log", Job(4, tier="smoke").launch().steps(9).die(2).text())
    shown = sd("judge", "--contract", contract(sd, [RATE], tier="smoke"), log, status=1).stdout
    assert shown.count("FAIL  ") == 1
    assert ", rate" in shown.partition("that run fails ")[2]
