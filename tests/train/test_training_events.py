"""What the reader makes of a job's events: rates, checkpoints, restores and the ledger."""

import json
import random

import pytest
from pytest import approx

from training_jobs import Job, figures, plain, usual_loss


def read(sd, job, status="ok"):
    [run] = sd.parse(sd.write("job.log", job if isinstance(job, str) else job.text()))
    assert run["status"] == status, run.get("reason")
    return run


def has(run, metric):
    return any(each["metric"] == metric for each in run["measurements"])


def ledger(run):
    spent = figures(run, "goodput.time", "cause")
    assert sum(spent.values()) == approx(figures(run, "goodput.window"), abs=1e-7)
    return {cause: seconds for cause, seconds in spent.items() if seconds > 1e-4}


def killed():
    """Saved at steps 10 and 20, and killed at 25."""
    job = Job().launch(kill={"rank": -1})
    return job.steps(10).save().steps(10).save().steps(5).die(1, planned=True)


def test_rates_leave_out_warm_up_and_traced_steps(sd):
    job = Job().launch().steps(2, seconds=30).steps(8, seconds=0.5).steps(2, seconds=9, traced=True)
    run = read(sd, job.finish())
    assert figures(run, "train.throughput") == approx(2 * 32768 / 0.5)
    assert figures(run, "train.gpu_throughput") == approx(32768 / 0.5)
    assert figures(run, "train.step_variation") == 0
    assert figures(run, "train.mfu") == approx(100 * 32768 / 0.5 * 800e6 / 989e12)
    assert figures(run, "train.steps") == 12
    assert figures(run, "train.startup") == approx(45)
    assert run["facts"]["ranks"] == 2 and run["facts"]["tier"] == "benchmark"


def test_an_unknown_gpu_has_no_mfu_unless_its_peak_is_given(sd):
    for plan, expected in [({}, False), ({"peak_flops": 1e14}, True)]:
        job = Job(**plan)
        job.accelerator = "Some GPU"
        assert has(read(sd, job.launch().steps(5).finish()), "train.mfu") == expected


def test_overhead_is_the_stall_of_the_whole_cycle(sd):
    job = Job().launch().steps(3, seconds=171).save(90).steps(10, seconds=171).save(90)
    assert figures(read(sd, job.finish()), "checkpoint.overhead") == approx(5)


def test_an_asynchronous_save_and_its_policy(sd):
    job = Job(8, period=120).launch().steps(5).save(2, drain=40).steps(45, seconds=1.25)
    run = read(sd, job.steps(5).save(2, drain=40).steps(50).finish())
    expected = {"stall": 2, "drain": 40, "commit": 3, "drain_rate": 2, "size": 80e9, "cycles": 2,
                "worst_age": 165, "pause_share": 100 * 2 / 120, "backlog": 37.5}  # fmt: skip
    assert {name: figures(run, f"checkpoint.{name}") for name in expected} == approx(expected)
    assert figures(run, "checkpoint.slowdown") > figures(run, "checkpoint.overhead")


@pytest.mark.parametrize(("reload", "total"), [(20, 40), (26, 46)])
def test_a_restore_is_itemised(sd, reload, total):
    job = killed().wait(7).launch().restore(20, reload).steps(1, seconds=5).steps(9).finish()
    run = read(sd, job)
    assert figures(run, "checkpoint.restore_part", "part") == approx(
        {"launch": 5, "setup": 10, "reload": reload, "first-step": 5}
    )
    assert figures(run, "checkpoint.restore_time", "restart") == approx({"kill": total})
    assert figures(run, "checkpoint.recovery_time") == approx(2 + 7 + total)
    assert figures(run, "checkpoint.reload_rate") == approx(80 / reload)
    assert figures(run, "checkpoint.loss_difference") == 0
    assert figures(run, "checkpoint.wrong_restores") == 0
    assert set(figures(run, "checkpoint.lost_state", "part").values()) == {0}
    assert figures(run, "train.interruptions") == 0
    assert figures(run, "train.steps") == 30


@pytest.mark.parametrize("digest", ["fresh", None])
@pytest.mark.parametrize("part", ["optimizer", "loader", "rng"])
def test_a_part_that_does_not_come_back_is_named(sd, part, digest):
    run = read(sd, killed().launch().restore(20, **{part: digest}).steps(5).finish())
    lost = figures(run, "checkpoint.lost_state", "part")
    assert {name: count for name, count in lost.items() if count} == {part: 2}


def test_a_state_of_many_parts_keeps_them_apart(sd):
    job = killed().launch().restore(20).steps(5).finish()
    for line in job.lines:
        line.get("state", {}).update({f"layer{n}": "same" for n in range(100)})
        if line["train"] == "restore":
            line["state"]["layer99"] = "other"
    lost = figures(read(sd, job), "checkpoint.lost_state", "part")
    assert {name: count for name, count in lost.items() if count} == {"layer99": 2}


def test_a_part_without_a_digest_is_not_taken_as_restored(sd):
    job = killed().launch().restore(20).steps(5).finish()
    for line in job.lines:
        line.get("state", {}).pop("scheduler", None)
    assert figures(read(sd, job), "checkpoint.lost_state", "part")["scheduler"] is None


def test_a_rank_that_does_not_say_what_it_restored_leaves_it_open(sd):
    job = killed().launch().restore(20).steps(5).finish()
    job.lines = [x for x in job.lines if (x["train"], x.get("rank")) != ("restore", 1)]
    assert set(figures(read(sd, job), "checkpoint.lost_state", "part").values()) == {None}


def test_a_jump_in_loss_after_a_restore(sd):
    job = killed().launch().restore(20).steps(1)
    job.loss = lambda step: usual_loss(step) * 1.03
    assert figures(read(sd, job.steps(9).finish()), "checkpoint.loss_difference") == approx(3)


def test_one_repeated_step_proves_nothing(sd):
    run = read(sd, killed().launch().restore(20).steps(1).finish())
    assert figures(run, "checkpoint.loss_difference") is None


@pytest.mark.parametrize("begin", [0, 10, 22])
def test_a_restart_from_anything_but_the_newest_checkpoint_is_wrong(sd, begin):
    job = killed().launch()
    job = job.restore(begin) if begin else job
    assert figures(read(sd, job.steps(5).finish()), "checkpoint.wrong_restores") == 1


@pytest.mark.parametrize(
    ("aside", "begin", "wrong"), [(True, 10, 0), (False, 20, 1), (False, 10, 1), (True, 0, 1)]
)
def test_a_torn_checkpoint_must_be_set_aside_for_the_last_good_one(sd, aside, begin, wrong):
    job = killed().say("tear", step=20, file="x").launch(tear=True)
    job = job.say("quarantine", rank=0, step=20, file="x") if aside else job
    run = read(sd, (job.restore(begin) if begin else job).steps(5).finish())
    assert figures(run, "checkpoint.wrong_restores", "restart") == {"tear": wrong}
    assert figures(run, "checkpoint.damaged") == 0


def test_damage_that_was_not_planned_counts(sd):
    job = killed().launch().say("quarantine", rank=0, step=20, file="/fs/step-20/a", text="hash")
    run = read(sd, job.restore(10).steps(5).finish())
    assert figures(run, "checkpoint.damaged") == 1
    assert "/fs/step-20/a" in run["findings"][0]["text"]


def test_a_resize_compares_all_but_the_generators(sd):
    run = read(sd, killed().launch(nodes=1).restore(20, rng="other").steps(5).finish())
    assert figures(run, "checkpoint.wrong_restores", "restart") == {"resize": 0}
    assert figures(run, "checkpoint.lost_state", "part") == dict.fromkeys(
        ["weights", "optimizer", "scheduler", "loader"], 0
    )


def test_checkpoints_on_a_nodes_own_disk_are_unsafe(sd):
    job = Job().launch().steps(3).save(filesystem="xfs").steps(3).save(atomic=False).finish()
    assert figures(read(sd, job), "checkpoint.unsafe", "part") == {
        "atomic": 1,
        "hashed": 0,
        "placement": 1,
    }


def test_the_ledger_of_a_killed_job(sd):
    run = read(sd, killed().wait(7).launch().restore(20).steps(10).finish())
    assert ledger(run) == approx(
        {"useful": 30, "lost-work": 5, "checkpoint": 4, "startup": 30, "restore": 20,
         "interruption": 2, "scheduling": 7, "shutdown": 1}
    )  # fmt: skip
    assert figures(run, "goodput.provider") == approx(100 * 30 / 99)
    assert figures(run, "goodput.scheduling") == approx(100 * 92 / 99)
    assert figures(run, "goodput.runtime") == approx(100 * 30 / 92)
    assert figures(run, "goodput.productivity") == approx(
        figures(run, "goodput.provider") * figures(run, "train.mfu") / 100
    )
    history = figures(run, "goodput.history", "second")
    assert len(history) == 100 and history["99"] == approx(figures(run, "goodput.provider"))


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ({"input": {1: 60}}, "input"),
        ({"compute": {1: 60.6}}, "slow-rank"),
        ({}, "collective"),
        ({"traced": True}, "profiler"),
    ],
)
def test_a_stall_is_never_useful(sd, odd, cause):
    job = Job().launch().steps(10).steps(1, seconds=61, **odd).steps(9).finish()
    assert ledger(read(sd, job)) == approx({"useful": 20, cause: 60, "startup": 15, "shutdown": 1})


def test_time_that_no_event_covers_is_unexplained(sd):
    job = (
        Job()
        .launch()
        .steps(10)
        .wait(30)
        .steps(10)
        .wait(9)
        .say("pause", rank=0, seconds=9, cause="lunch")
    )
    run = read(sd, job.wait(5).finish())
    assert ledger(run)["unexplained"] == approx(44)
    assert figures(run, "goodput.unexplained") == approx(55)


def test_work_since_the_last_checkpoint_of_a_dead_job_is_lost(sd):
    run = read(sd, Job().launch().steps(10).save().steps(7).die(0), "failed")
    assert (ledger(run)["useful"], ledger(run)["lost-work"]) == approx((10, 7))


def test_the_ledger_sums_to_the_window_whatever_the_time_stamps(sd):
    job = killed().launch().restore(20).steps(300).finish()
    chance = random.Random(1)
    for line in job.lines:
        line["t"] += chance.uniform(-0.05, 0.05)
    assert ledger(read(sd, job)).get("unexplained", 0) < 0.5


def test_each_rank_is_split_and_stands_alone(sd):
    job = (
        Job(2, 2)
        .launch()
        .steps(12, compute={3: 0.9}, input={0: 0.2})
        .finish()
        .trace(0.07, 0.9, 0.02)
    )
    run = read(sd, job)
    assert figures(run, "train.rank_spread", "rank") == approx({0: 1, 1: 1, 2: 1, 3: 1.5})
    assert figures(run, "train.input_wait", "rank") == approx({0: 20, 1: 0, 2: 0, 3: 0})
    assert figures(run, "train.collective_wait", "rank") == approx({0: 20, 1: 40, 2: 40, 3: 10})
    assert figures(run, "train.exposed_communication", "node") == approx({"n1": 7, "n2": 7})
    assert figures(run, "train.gpu_busy", "rank")[2] == approx(90)


def test_folded_steps_give_the_same_figures(sd):
    job = Job().launch().steps(12, compute={1: 0.9}, input={1: 0.05}).finish()
    whole = read(sd, job)
    own = [x for x in job.lines if x["train"] == "step" and x["rank"] == 1 and not x["warmup"]]
    own[-1].update(
        {key: sum(x[key] for x in own) for key in ("seconds", "input", "compute")}, steps=10
    )
    job.lines = [x for x in job.lines if x not in own[:-1]]
    folded = read(sd, job)
    assert ledger(folded) == approx(ledger(whole))
    assert figures(folded, "train.rank_spread", "rank") == approx(
        figures(whole, "train.rank_spread", "rank")
    )


def test_a_data_job_compares_its_passes(sd):
    job = Job(job="data").launch().steps(6, seconds=2).steps(4, seconds=1.25, loader="warm")
    run = read(sd, job.steps(4, loader="synthetic").finish())
    assert figures(run, "train.loader_efficiency", "loader") == approx({"cold": 50, "warm": 80})
    assert not has(run, "train.throughput")


def test_a_loss_that_is_not_finite_on_any_rank(sd):
    job = Job().launch().steps(5).finish()
    next(x for x in job.lines if x["train"] == "step" and x["rank"] == 1)["loss"] = None
    assert figures(read(sd, job), "train.bad_steps") == 1


def test_a_node_with_another_manifest_is_named_only_by_a_majority(sd):
    def named(nodes):
        job = Job(nodes).launch(manifests={0: {"torch": "2.9.0"}}).steps(3).finish()
        found = figures(read(sd, job), "train.manifest_differences", "node")
        return [node for node, count in found.items() if count]

    assert (named(3), named(2)) == (["n1"], [None])


def hang(job, *stuck, halted=()):
    for rank, phase in enumerate(stuck):
        job = job.say("stuck", rank=rank, phase=phase) if phase else job
    return job.wait(60).say("silent", seconds=60, halted=list(halted)).exits(signal=9, stopped=True)


def ended_by(job, signal):
    return job.say("exit", rank=0, position=0, signal=signal).exits(but=0, signal=15, stopped=True)


def fail(job, *kinds, **fields):
    for rank, kind in enumerate(kinds):
        job.wait(0.1).say("fault", rank=rank, kind=kind, **fields)
    return job.exits(code=1)


@pytest.mark.parametrize(
    ("trouble", "part", "words"),
    [
        (lambda job: job.die(1), "n2", "rank 1 on n2"),
        (lambda job: job.say("fault", rank=0, kind="collective").wait(1).die(2), "n3", "rank 2"),
        (lambda job: job.exits(signal=11), "workload", "signal 11"),
        (
            lambda job: fail(job, "collective", "shard", "collective", file="/fs/s7"),
            "storage",
            "/fs/s7",
        ),
        (lambda job: fail(job, "memory", "memory", "memory"), "workload", "out of memory"),
        (lambda job: fail(job, "collective", "error", "collective"), "n2", "had an error"),
        (lambda job: fail(job, "error", "error", "error"), "workload", "had an error"),
        (
            lambda job: fail(job, "collective", "collective", "collective"),
            "fabric",
            "no rank at fault",
        ),
        (
            lambda job: job.say("log", rank=0, text="KeyError: 3").exits(code=1),
            "workload",
            "KeyError: 3",
        ),
        (
            lambda job: job.say("lost", position=2).exits(but=2, signal=15, stopped=True),
            "n3",
            "lost",
        ),
        (
            lambda job: hang(
                job, "collective", None, "collective", halted=[{"rank": 1, "state": "T"}]
            ),
            "n2",
            "was stopped",
        ),
        (lambda job: hang(job, "collective", "collective", "compute"), "n3", "stuck in compute"),
        (lambda job: hang(job, "collective", None, "collective"), "n2", "gave no sign"),
        (lambda job: hang(job, "collective", None, None), "fabric", "in a collective"),
        (
            lambda job: hang(
                job.say("stuck", rank=1, phase="compute").steps(1), *["collective"] * 3
            ),
            "fabric",
            "in a collective",
        ),
        (
            lambda job: hang(
                job, "save", "collective", "collective", halted=[{"rank": 0, "state": "D"}]
            ),
            "storage",
            "hung in the kernel",
        ),
        (lambda job: ended_by(job, 6), "the job", "signal 6"),
        (lambda job: ended_by(job, 15), "the job", "signal 15"),
        (
            lambda job: job.say("lost", position=1).say("lost", position=2),
            "the job",
            "and others with it",
        ),
        (
            lambda job: job.say("exit", rank=0, code=1).wait(9).say("lost", position=2),
            "n3",
            "lost",
        ),
        (lambda job: hang(job, "compute", "compute", "compute"), "the job", "no progress for 60 s"),
        (lambda job: hang(job, "collective", "save", "collective"), "storage", "stuck in save"),
        (
            lambda job: hang(job, "collective", "collective", "collective"),
            "fabric",
            "in a collective",
        ),
    ],
)
def test_who_is_blamed_for_a_broken_job(sd, trouble, part, words):
    run = read(sd, trouble(Job(3).launch().steps(5)), "failed")
    [finding] = run["findings"]
    assert finding["part"] == part and words in finding["text"]
    blamed = set(figures(run, "train.interruptions", "node")) - {None}
    assert blamed == ({part} if part[0] == "n" and "lost" not in words else set())


def test_a_failure_that_a_restart_mends_is_counted_and_no_more(sd):
    job = Job(tier="sustained").launch().steps(10).save().steps(4).die(1)
    run = read(sd, job.launch(again=True).restore(10).steps(10).finish())
    assert figures(run, "train.interruptions", "node") == {"n2": 1, None: 1}
    assert figures(run, "checkpoint.wrong_restores", "restart") == {"failure": 0}
    assert [each["severity"] for each in run["findings"]] == ["P2"]


def without(job, name, **fields):
    job.lines = [x for x in job.lines if not ({"train": name, **fields}.items() <= x.items())]
    return job


def changed(job, name, **fields):
    for line in job.lines:
        line.update(fields if line["train"] == name else {})
    return job


def unlaunched():
    job = plain()
    job.plan["lives"].append({})
    return job


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (lambda: plain().text(ended=False), "cut short"),
        (lambda: plain().text().replace('"step": 7,', '"step": 7'), "garbled"),
        (lambda: without(plain(), "end", rank=1), "only 1 of the 2 ranks"),
        (lambda: without(plain(), "exit", rank=1), "cut short"),
        (lambda: without(plain(), "step", step=7), "step 8 of rank 0 follows its step 6"),
        (lambda: without(plain(), "step"), "no step"),
        (lambda: Job().launch().steps(3, seconds=0).finish(), "no seconds"),
        (lambda: Job().launch(kill={}).steps(3).finish(), "before the planned kill"),
        (lambda: Job().launch().steps(3).exits(signal=15, stopped=True), "cut short"),
        (lambda: fail(Job().launch(), "setup", "setup", text="no module torch"), "no module torch"),
        (lambda: Job().say("problem", position=1, text="not shared"), "n2: not shared"),
        (lambda: Job(command=["x"]).launch().finish(), "no step that we can read"),
        (unlaunched, "not every launch"),
        (lambda: plain(settings={"steps": 31}), "did 30 of its 31 steps"),
        (
            lambda: killed().launch(settings={"more_steps": 10}).restore(20).steps(9).finish(),
            "did 9 of its 10 steps",
        ),
        (lambda: without(plain(), "step", rank=1), "rank 1 on n2 reported 0 of the 30 steps"),
        (lambda: without(plain(), "step", rank=1, step=30), "reported 29 of the 30"),
        (lambda: without(plain(), "commit", step=20), "save of step 20 was not committed"),
        (lambda: plain(ranks_per_node=8), "2 ranks on 2 nodes is not the next of its plan"),
        (lambda: changed(plain(), "start", ranks=1), "counts 1 rank, but was to have 2"),
        (lambda: changed(plain(), "end", rank=0), "only 1 of the 2 ranks"),
        (lambda: fail(Job().launch(), "error", text="no compiler"), "no compiler"),
        (lambda: changed(plain(), "step", t=5), "no t after its launch"),
        (lambda: changed(plain(), "step", t=1e300), "no t"),
        (lambda: changed(plain(), "step", seconds=1e-300), "no seconds"),
        (lambda: changed(plain(), "save", step=-(2**63)), "no step"),
        (lambda: plain().say("restore", rank=0, step=-(2**63)), "no step"),
        (lambda: changed(plain(), "save", state=dict.fromkeys(range(2000), 1)), "over 1024"),
    ],
)
def test_a_job_that_is_not_whole_is_incomplete(sd, job, words):
    assert words in read(sd, job(), "incomplete")["reason"]


@pytest.mark.parametrize(
    ("last", "status"), [("", "ok"), ("torch.OutOfMemoryError: CUDA out of memory.", "failed")]
)
def test_a_command_that_is_stopped_when_its_time_is_up(sd, last, status):
    job = Job(command=["x"], tier="sustained").launch()
    for step in range(1, 20):
        line = f" iteration {step}/ 999 | elapsed time per iteration (ms): 1000.0 | lm loss: 5.0 |"
        job.wait(1).say("log", rank=0, text=line)
    job.say("log", rank=0, text=last).exits(signal=15, stopped=True, due=True)
    assert ledger(read(sd, job, status)).get("useful", 0) == approx(0 if last else 19)


def test_events_without_the_probe_in_any_order_of_ranks(sd):
    job = Job().launch().steps(10).save().steps(5).launch().restore(10).steps(10).all_say("end")
    events = [x for x in job.lines if x["train"] != "launch"]
    for event in events:
        event.update({"host": f"n{event['rank'] + 1}"} if event["train"] == "start" else {})
    ordered = sorted(events, key=lambda event: -event["rank"])
    run = read(
        sd, "a greeting\n" + "".join(json.dumps(x, separators=(",", ":")) + "\r\n" for x in ordered)
    )
    assert run["facts"]["hosts"] == ["n1", "n2"] and "tier" not in run["facts"]
    assert ledger(run)["lost-work"] == approx(5)
    assert figures(run, "checkpoint.loss_difference") == 0
    assert figures(run, "train.interruptions") == 1


def test_several_jobs_in_one_file(sd):
    runs = sd.parse(sd.write("two.log", plain().text(ended=False) + plain(4).text()))
    assert [(run["status"], run["facts"]["nodes"]) for run in runs] == [
        ("incomplete", 2),
        ("ok", 4),
    ]


def test_a_long_run_is_thinned_on_steps_that_other_runs_share(sd):
    steps = figures(read(sd, Job(1).launch().steps(1500).finish()), "train.loss", "step")
    assert list(steps) == [str(step) for step in range(4, 1501, 4)]


@pytest.mark.parametrize(("mark", "counted"), [("warmup", 20), ("traced", 17)])
def test_marks_beyond_the_plan_hide_no_slow_step(sd, mark, counted):
    job = Job(settings={"warmup": 2, "trace_steps": 3}).launch().steps(12)
    run = read(sd, job.steps(20, seconds=4, compute={1: 3.6}, **{mark: True}).finish())
    assert figures(run, "train.step_time") == approx((10 + 4 * counted) / (10 + counted))
    assert figures(run, "train.compute_time", "rank")[1] == approx(
        (6 + 3.6 * counted) / (10 + counted)
    )


def test_warm_up_alone_is_not_useful(sd):
    assert ledger(read(sd, Job().launch().steps(2, seconds=100).finish())) == approx(
        {"startup": 215, "shutdown": 1}
    )


def test_a_command_that_hangs_until_its_time_is_up_is_not_shutting_down(sd):
    job = Job(command=["x"], tier="sustained").launch().steps(10).wait(1000)
    spent = ledger(read(sd, job.exits(signal=15, stopped=True, due=True)))
    assert (spent["shutdown"], spent["unexplained"]) == approx((181, 819))


def test_a_rank_that_stops_reporting_hides_no_other(sd):
    job = Job(4, command=["x"]).launch().steps(4).steps(8, compute={1: 1.6}).finish()
    job.lines = [x for x in job.lines if not (x.get("rank") == 2 and x.get("step", 0) > 4)]
    run = read(sd, without(job, "step", rank=3))
    assert figures(run, "train.compute_time", "rank") == approx({0: 0.6, 1: 1.4, 2: 0.6, 3: None})


@pytest.mark.parametrize("fields", [{"cpu": True}, {"busy_us": None}, {"busy_us": 9e6}])
def test_a_trace_that_does_not_show_its_gpu_leaves_it_open(sd, fields):
    job = plain(1, per_node=2)
    job.lines[-1].update(fields)
    assert figures(read(sd, job), "train.gpu_busy", "rank") == approx({0: 97, 1: None})


def test_a_drain_makes_neither_the_steps_unsteady_nor_its_coordinator_slow(sd):
    job = Job().launch().steps(20).save(drain=5, commit=0).steps(1, seconds=5, compute={0: 4.6})
    run = read(sd, job.steps(20).finish())
    assert figures(run, "train.step_variation") == 0
    assert figures(run, "train.rank_spread", "rank") == approx({0: 1, 1: 1})
    assert figures(run, "train.step_time") == approx(43 / 39)


def test_a_planned_restart_with_nothing_to_restore_proves_nothing(sd):
    job = Job().launch(kill={}).steps(5).die(1, planned=True).launch().steps(5).finish()
    assert figures(read(sd, job), "checkpoint.wrong_restores", "restart") == {"kill": None}


def test_what_a_restore_does_not_tell_is_left_open(sd):
    job = without(killed().launch().restore(20).steps(5).finish(), "commit")
    for line in job.lines:
        line.get("state", {}).update(optimizer=None, loader="")
    run = read(sd, job)
    lost = figures(run, "checkpoint.lost_state", "part")
    assert (lost["weights"], lost["optimizer"], lost["loader"]) == (0, None, None)
    assert figures(run, "checkpoint.unsafe", "part") == dict.fromkeys(
        ["atomic", "hashed", "placement"]
    )


def test_hosts_that_the_first_launch_leaves_out_get_no_credit(sd):
    assert read(sd, Job(4).launch(nodes=2).steps(5).finish())["facts"]["hosts"] == ["n1", "n2"]


def test_an_unknown_loader_is_none_of_the_passes(sd):
    run = read(sd, Job(job="data").launch().steps(4).steps(4, loader="tepid").finish())
    assert list(figures(run, "train.loader_rate", "loader")) == ["cold"]


def test_absurd_numbers_of_ranks_and_launches_give_a_status(sd):
    start = '{"train": "start", "rank": 0, "t": 1, "ranks": 1000000}\n'
    assert "over 1100 launches" in read(sd, start * 5000, "incomplete")["reason"]
