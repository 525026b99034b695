"""The logs of training frameworks: as files, under the probe, and as recorded elsewhere."""

import gzip
import json
import random
import re
from datetime import datetime, timedelta

import pytest
from pytest import approx

from recorded import corpus_facts, measured, read_corpus
from training_jobs import Job, figures

FORMATS = {"megatron", "nemo", "torchtitan", "deepspeed", "hf-trainer", "mlperf-training"}
TRACEBACK = ["Traceback (most recent call last):", '  File "a.py", line 1', "ValueError: no rope"]


def stamp(seconds):
    return f"{datetime(2027, 1, 2, 23, 59) + timedelta(seconds=seconds):%Y-%m-%d %H:%M:%S,%f}"[:-3]


def runs_of(sd, lines):
    return sd.parse(sd.write("job.log", ("\n".join(lines) + "\n").encode()))


def read(sd, lines, status="ok"):
    [run] = runs_of(sd, lines)
    assert run["status"] == status, run.get("reason")
    return run


def manifest(run):
    return figures(run, "train.manifest", "setting")


def iteration(step, ms=2000.0, total=40, loss="lm loss: 2.500000E+00 | ", skipped=0, nan=0):
    return (
        f" iteration {step:8}/{total:8} | consumed samples: {step * 64:12} | "
        f"elapsed time per iteration (ms): {ms:.1f} | throughput per GPU (TFLOP/s/GPU): 400.0 | "
        f"global batch size:    64 | {loss}number of skipped iterations: {skipped:3} | "
        f"number of nan iterations: {nan:3} |"
    )


def megatron_start(**more):
    arguments = {
        "encoder_seq_length": 77, "seq_length": 1000, "global_batch_size": 64, "log_interval": 10,
        "tensor_model_parallel_size": 4, "pipeline_model_parallel_size": 1, "fp8": None,
        "params_dtype": "torch.bfloat16", "exit_on_missing_checkpoint": False, **more,
    }  # fmt: skip
    return [
        "using world size: 16, data-parallel size: 4",
        "------------------------ arguments ------------------------",
        *(f"  {name} {'.' * (48 - len(name))} {value}" for name, value in arguments.items()),
        "-------------------- end of arguments ---------------------",
        "building GPT model ...",
    ]


def megatron_save(step, word="from"):
    return [
        f"saving checkpoint at iteration {step:7} to /ckpt",
        f"  successfully saved checkpoint {word} iteration {step:7} to /ckpt",
        "(min, max) time across ranks (ms):",
        "    save-checkpoint ................................: (29000.00, 30000.00)",
    ]


def megatron(ms=2000.0):
    steps = [iteration(10, 9000), iteration(20, ms), iteration(30, ms), iteration(40, ms)]
    return [*megatron_start(), *steps[:2], *megatron_save(20), *steps[2:]]


def titan_step(step, at, tps="8,000", loss=3.5):
    return (
        f"[titan] {stamp(at)} - root - INFO - \x1b[31mstep: {step:2}  \x1b[32mloss: {loss:7.4f}  "
        f"memory: 60.00GiB(75.00%)  tps: {tps}  tflops: {int(tps.replace(',', '')) / 20:,.2f}  "
        f"mfu: {int(tps.replace(',', '')) / 200:.2f}%\x1b[39m"
    )


def titan(mesh="2-D device mesh with ['dp_shard', 'tp'], [4, 2]", saved=None, tps="8,000"):
    def say(at, text):
        return f"[titan] {stamp(at)} - root - INFO - {text}"

    return [
        say(0, f"Building {mesh}"),
        say(1, "CUDA capacity: Some GPU 80GB with 79.10GiB memory"),
        say(2, "Model llama3 8B size: 8,030,261,248 total parameters"),
        say(3, "Trainer is initialized with local batch size 4, global batch size 16, "
            "gradient accumulation steps 1, sequence length 4000, total steps 30 (warmup 2)"),
        say(3, "Training starts at step 1"),
        titan_step(1, 10, "100"),
        titan_step(10, 19, tps),
        say(19, "Saving the checkpoint (or staging if async is enabled)."),
        say(29, saved or "Finished saving the checkpoint (or staging if async is enabled)"
            "in 10.00 seconds."),
        titan_step(20, 39, "4,000"),
        titan_step(30, 49, tps),
        say(49, "Training completed"),
    ]  # fmt: skip


def nemo_step(step, loss=7.5):
    return (
        f"Training epoch {step // 2}, iteration {step % 2}/3 | lr: 1e-05 | global_batch_size: 32 | "
        f"global_step: {step} | reduced_train_loss: {loss} | "
        f"train_step_timing in s: {4 if step else 50} | TFLOPS_per_GPU: 512.5"
    )


def nemo():
    def say(at, text):
        return f"[NeMo I {stamp(at)[:-4]} io:1] {text}"

    return [
        say(0, "Experiments will be logged at /results"),
        "All distributed processes registered. Starting with 8 processes",
        nemo_step(0),
        nemo_step(1),
        say(58, "Global Checkpoint Save : Rank: 0 : Iteration: 1 : Start time: 5.0s : "
            "Save duration: 1.500s"),
        say(58, "Scheduled async checkpoint save for /results/m--step=1-last.ckpt"),
        nemo_step(2),
        say(65, "Async checkpoint save for step 2 (/results/m.ckpt) finalized successfully."),
        nemo_step(3),
    ]  # fmt: skip


def deepspeed(micro_steps=4, batch=True):
    def say(at, text):
        return f"[{stamp(at)}] [INFO] [logging.py:96:log_dist] {text}"

    lines = [
        say(0, "nnodes=2, num_local_procs=8, node_rank=0"),
        say(0, "dist_world_size=16"),
        say(1, "DeepSpeedEngine configuration:"),
        say(1, "  gradient_accumulation_steps .. 4"),
        say(1, "  train_micro_batch_size_per_gpu  2"),
        *[say(1, "  train_batch_size ............. 128")] * batch,
    ]
    for step, at in [(10, 50), (20, 70), (30, 95)]:
        lines += [
            say(at, f"[Rank 0] step={step}, skipped={step // 20}, lr=[0.1], mom=[0.9]"),
            say(at, f"epoch=0/micro_step={step * micro_steps}/global_step={step}, "
                "RunningAvgSamplesPerSec=81.0, CurrSamplesPerSec=80.0, MemAllocated=1GB"),
        ]  # fmt: skip
        if step == 20:
            lines.append(say(70, "[Rank 0] [Torch] Checkpoint global_step20 is about to be saved!"))
            lines.append(say(75, "[Torch] Checkpoint global_step20 is ready now!"))
    return [*lines, say(99, "Process 77 exits successfully.")]


def trainer_loss(step, loss=2.0, norm=1.5):
    return (
        f"{{'loss': {loss}, 'grad_norm': {norm}, 'learning_rate': 0.001, 'epoch': {step / 50}, "
        f"'num_input_tokens_seen': {step * 8000}}}"
    )


def trainer_summary(runtime=100.0, loss=2.0):
    return str({
        "train_runtime": runtime, "train_samples_per_second": 400 / runtime,
        "train_steps_per_second": 50 / runtime, "train_loss": loss, "epoch": 1.0,
        "num_input_tokens_seen": 400000,
    })  # fmt: skip


TRAINER_START = [
    "***** Running training *****",
    "  Instantaneous batch size per device = 2",
    "  Total train batch size (w. parallel, distributed & accumulation) = 8",
    "  Gradient Accumulation steps = 1",
    "  Total optimization steps = 50",
]


def trainer(first=10):
    return [trainer_loss(step) for step in range(first, 51, 10)]


def mllog(at, key, value=None, **metadata):
    record = {"time_ms": 1798000000000 + at * 1000, "key": key, "value": value}
    return "0: :::MLLOG " + json.dumps({**record, "metadata": metadata})


def mlperf(status="success", loss=2.0, at=0):
    return [
        mllog(at, "init_start"),
        mllog(at, "submission_benchmark", "llama31_8b"),
        mllog(at, "submission_platform", "4xNVIDIA HGX H200"),
        mllog(at, "submission_poc_email", "someone@example.com"),
        mllog(at, "global_batch_size", 8),
        mllog(at, "max_sequence_length", 1000),
        mllog(at + 10, "run_start"),
        mllog(at + 40, "train_loss", 3.0, samples_count=80),
        mllog(at + 60, "train_loss", loss, samples_count=160),
        mllog(at + 60, "eval_start", samples_count=160),
        mllog(at + 67, "eval_stop", samples_count=160),
        mllog(at + 87, "train_loss", 1.0, samples_count=240),
        mllog(at + 90, "run_stop", **({"status": status} if status else {})),
    ]


LOGS = {
    "megatron": megatron(),
    "nemo": nemo(),
    "torchtitan": titan(),
    "deepspeed": deepspeed(),
    "hf-trainer": [*TRAINER_START, *trainer(), trainer_summary()],
    "mlperf-training": mlperf(),
}


def test_megatron(sd):
    run = read(sd, megatron())
    assert (run["format"], run["facts"]) == ("megatron", {"ranks": 16})
    assert figures(run, "train.throughput") == approx(32000)
    assert figures(run, "train.gpu_throughput") == approx(2000)
    assert figures(run, "train.flops") == approx(400)
    assert figures(run, "train.steps") == 40
    assert figures(run, "checkpoint.stall") == 30
    assert manifest(run) == {
        "model": "GPT", "sequence": "1000", "global_batch": "64", "precision": "bf16",
        "parallel": "tp4",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("word", "ms", "seconds"), [("at", 5000, 2), ("at", 2300, 2.1), ("from", 5000, 3)]
)
def test_only_an_old_megatron_has_its_save_in_the_next_interval(sd, word, ms, seconds):
    lines = [iteration(10), iteration(20), *megatron_save(20, word), iteration(30, ms)]
    assert figures(read(sd, [*lines, iteration(40)]), "train.step_time") == approx(seconds)


def test_a_new_megatron_counts_its_first_step_twice(sd):
    lines = [iteration(1, 60000, 20), iteration(10, 7800, 20), iteration(20, 2000, 20)]
    assert figures(read(sd, lines), "train.step_time") == 2


def test_skipped_and_bad_steps_are_counted(sd):
    lines = [iteration(10, loss="", skipped=10), iteration(20, skipped=1, nan=3), iteration(30)]
    run = read(sd, [*lines, iteration(40, loss="lm loss: NAN | ")])
    assert figures(run, "train.skipped_steps") == 11
    assert figures(run, "train.bad_steps") == 4


def test_an_asynchronous_save_of_megatron_drains(sd):
    lines = [
        *megatron_start(async_save=True),
        iteration(10, total=20),
        f" [{stamp(0)}] saving checkpoint at iteration 10 to /ckpt in torch_dist format",
        f"  [{stamp(2)}] scheduled an async checkpoint save at iteration 10 to /ckpt",
        "    save-checkpoint ................................: (2400.00, 2500.00)",
        iteration(20, total=20),
        f"  [{stamp(72)}] successfully saved checkpoint from iteration 10 to /ckpt [ t 1/4 ]",
    ]
    run = read(sd, lines)
    assert (figures(run, "checkpoint.stall"), figures(run, "checkpoint.drain")) == (2.5, 70)
    assert "step 10 never finished" in read(sd, lines[:-1], "incomplete")["reason"]


def test_nemo_counts_by_global_step_and_pairs_its_saves(sd):
    run = read(sd, nemo())
    assert (run["format"], run["facts"]) == ("nemo", {"ranks": 8})
    assert list(figures(run, "train.loss", "step")) == ["1", "2", "3", "4"]
    assert figures(run, "train.sample_rate") == 8
    assert figures(run, "train.flops") == 512.5
    assert (figures(run, "checkpoint.stall"), figures(run, "checkpoint.drain")) == (1.5, 7)
    twice = [*nemo()[:6], nemo()[5], *nemo()[6:]]
    assert "never finished" in read(sd, twice, "incomplete")["reason"]


def test_the_bar_of_nemo_1(sd):
    def bar(done, step):
        return (
            f"Epoch 0: :  99%|███ | {done}/2000 [06:19<07:13, reduced_train_loss=1.50, "
            f"global_step={step}, consumed_samples=2.56e+5, train_step_timing in s=2.000]"
        )

    start = ["************** Experiment configuration ***********", "      global_batch_size: 128"]
    bars = [bar(1994, "1993.0"), bar(1995, "1993.0"), bar(1995, "1994.0"), bar(1998, "2e+3")]
    lines = [*start, "      encoder_seq_length: 1000", "\r".join(bars)]
    assert "step 1998 of 2000" in read(sd, lines, "incomplete")["reason"]
    assert figures(read(sd, [*lines, bar(2000, "2e+3")]), "train.throughput") == 64000


@pytest.mark.parametrize(
    "mesh",
    [
        "2-D device mesh with ['dp_shard', 'tp'], [4, 2]",
        "device mesh with parallelism: pp=1, dp_replicate=1, dp_shard=4, cp=1, tp=2, ep=1",
    ],
)
def test_torchtitan_has_its_save_taken_out_of_the_rate(sd, mesh):
    run = read(sd, titan(mesh))
    assert run["facts"] == {"ranks": 8, "accelerator": "Some GPU 80GB"}
    assert figures(run, "train.throughput") == approx(64000)
    assert figures(run, "train.step_time") == approx(1)
    assert figures(run, "train.flops") == approx(400)
    assert figures(run, "train.mfu") == approx(40)
    assert figures(run, "checkpoint.stall") == 10
    assert manifest(run).items() >= {"model": "llama3 8B", "data_parallel": "4"}.items()


@pytest.mark.parametrize("in_turn", [True, False])
def test_ranks_that_repeat_a_log_are_one_run_at_the_slowest_pace(sd, in_turn):
    fast, slow = titan(tps="9,000"), titan()
    slow[6] = titan_step(10, 19, loss=-1)
    both = [line for pair in zip(slow, fast, strict=True) for line in pair]
    run = read(sd, both if in_turn else fast + slow)
    assert figures(run, "train.throughput") == approx(64000)
    assert figures(run, "train.loss", "step")["10"] == 3.5
    assert figures(run, "checkpoint.cycles") == 1


def test_a_save_of_torchtitan_that_may_be_staged_gives_no_age(sd):
    def ages(words):
        lines = titan(saved=words)
        return measured(read(sd, [*lines[:-1], *lines[7:9], lines[-1]]), "checkpoint.worst_age")

    assert ages("Finished saving the checkpoint in 10.00 seconds.")
    assert not ages("Finished staging the checkpoint in 10.00 seconds.")
    assert not ages(None)


def test_deepspeed_is_timed_by_its_stamps(sd):
    run = read(sd, deepspeed())
    assert (run["format"], run["facts"]) == ("deepspeed", {"ranks": 16, "nodes": 2})
    assert figures(run, "train.sample_rate") == approx(64)
    assert figures(run, "checkpoint.stall") == 5
    assert figures(run, "train.skipped_steps") == 1
    assert manifest(run)["micro_batch"] == "2"
    assert figures(read(sd, deepspeed(batch=False)), "train.sample_rate") == approx(80)
    assert not measured(read(sd, deepspeed(micro_steps=1, batch=False)), "train.sample_rate")


def test_the_pipeline_engine_of_deepspeed(sd):
    lines = [f"steps: {n} loss: 4.0000 iter time (s): 0.500 samples/sec: 64.000" for n in (5, 10)]
    run = read(sd, lines)
    assert (figures(run, "train.step_time"), figures(run, "train.sample_rate")) == (0.5, 64)


def test_the_trainer_without_times_has_the_rates_of_its_slowest_node(sd):
    run = read(sd, [*trainer(), trainer_summary(80.0), *trainer(), trainer_summary()])
    assert list(figures(run, "train.loss", "step")) == ["10", "20", "30", "40", "50"]
    assert figures(run, "train.throughput") == 4000
    assert (figures(run, "train.step_time"), figures(run, "train.sample_rate")) == (2, 4)
    assert not measured(run, "train.step_variation")


def test_the_summary_of_a_resumed_or_stopped_trainer_is_not_believed(sd):
    rest = [*trainer(first=40), trainer_summary(40.0, loss=0.8)]
    for words in ("Continuing training from", "Resuming training from checkpoint with epoch 0 and"):
        run = read(sd, [*TRAINER_START, f"  {words} global step 30", *rest])
        assert (figures(run, "train.sample_rate"), figures(run, "train.throughput")) == (4, 4000)
    barred = [f"{trainer_loss(n)}\n 80%|# | {n}/50 [00:09<00:20]" for n in (40, 50)]
    assert not measured(read(sd, [*TRAINER_START, *barred, rest[-1]]), "train.step_time")
    assert not measured(read(sd, rest, "incomplete"), "train.sample_rate")
    early = ["logging_steps=10,", *trainer()[:2], trainer_summary(40.0)]
    assert figures(read(sd, early), "train.sample_rate") == 4


def test_the_trainers_bar_numbers_its_lines(sd):
    lines = ["Map: 100%|##| 7/7 [00:01<00:00]", "  0%|  | 0/50 [00:00<?, ?it/s]"]
    for step, loss, norm in [(1, "'2.5'", "'1'"), (10, "'2'", "'inf'"), (20, "'0'", "'nan'")]:
        lines.append(f"\r{trainer_loss(step, loss, norm)}\n\r 2%|# | {step}/50 [00:09<00:20]")
    run = read(sd, lines, "incomplete")
    assert run["reason"] == "the log stops at step 20 of 50"
    assert figures(run, "train.loss", "step") == {"1": 2.5, "10": 2}
    assert figures(run, "train.bad_steps") == 1


def test_lines_that_left_a_buffer_together_give_no_pace(sd):
    lines = [f"2027-01-02T03:04:05.00{i}Z {line}" for i, line in enumerate(trainer())]
    assert figures(read(sd, [*lines, trainer_summary()]), "train.throughput") == 4000


def test_mlperf(sd):
    run = read(sd, [line for line in mlperf(loss=float("nan")) for _ in range(2)])
    assert run["facts"] == {"nodes": 4, "accelerator": "H200"}
    assert figures(run, "train.time_to_target") == 80
    assert figures(run, "train.throughput") == approx(4000)
    assert figures(run, "train.bad_steps") == 1
    assert figures(read(sd, mlperf() * 2), "train.time_to_target") == 80
    assert len(runs_of(sd, mlperf() + mlperf(at=100))) == 2


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        (mlperf("aborted"), "failed"),
        ([*mlperf("aborted"), mlperf()[-1]], "failed"),
        (mlperf(None), "incomplete"),
        (mlperf()[:-1], "incomplete"),
        (mlperf()[7:], "incomplete"),
    ],
)
def test_only_a_success_has_a_time_to_train(sd, lines, status):
    assert not any(measured(read(sd, lines, status), "train.time_to_target"))


def contract(sd, gate="metric: train.throughput, min: 1000 tokens/s"):
    text = f"version: 1\nname: pod\nscope: partial\ngates:\n  - {{id: floor, {gate}}}\n"
    return "--contract", sd.write("contract.yaml", text)


def test_the_contact_of_a_submission_is_not_kept(sd):
    assert "example.com" not in json.dumps(read(sd, mlperf()))
    sd("import", "ev", *contract(sd), "job.log", status=0)
    kept = [path.read_bytes() for path in (sd.folder / "ev").rglob("*") if path.is_file()]
    assert not any(b"someone@" in each for each in kept)
    assert [each.count(b"\n") for each in kept if b'"run_stop"' in each] == [len(mlperf())]
    assert sd.judge("ev")["verdict"] == "accept"


@pytest.mark.parametrize("name", LOGS)
def test_no_framework_passes_with_an_error(sd, name):
    lines = [*LOGS[name], "[rank3]: torch.OutOfMemoryError: CUDA out of memory."]
    run = read(sd, lines, "failed")
    assert (run["format"], run["reason_line"]) == (name, len(lines))
    gate = contract(sd, "metric: train.steps, min: 1")
    assert sd.judge(*gate, "job.log")["verdict"] == "reject"


CUT = megatron()[:-1]
CANCELLED = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-02T03:04:05 ***"


@pytest.mark.parametrize(
    ("lines", "status", "words"),
    [
        (CUT, "incomplete", "stops at step 30 of 40"),
        ([*CUT, "[exiting program at iteration 35] datetime: 2027"], "ok", ""),
        ([*CUT, iteration(40).split("00.0 |")[0]], "incomplete", "garbled"),
        ([*CUT[:-1], iteration(40)], "incomplete", "between steps 20 and 40"),
        ([*CUT, *TRACEBACK], "failed", "ValueError: no rope"),
        ([*CUT, *TRACEBACK, iteration(40)], "incomplete", "ValueError"),
        ([*CUT, CANCELLED, *TRACEBACK], "incomplete", "it was stopped"),
        ([*CUT, "srun: error: n2: task 9: Killed"], "failed", "task 9"),
        ([*CUT, "[Rank 1] Watchdog caught collective operation timeout"], "failed", "Watchdog"),
        (megatron_start(), "incomplete", "no step"),
        ([*megatron_start(), *TRACEBACK], "incomplete", "ValueError"),
        ([*megatron_start(), "RuntimeError: NCCL error in: x"], "failed", "NCCL error"),
        ([*megatron(), megatron_save(40)[0]], "incomplete", "step 40 never finished"),
        ([*megatron(), megatron_save(40)[0], *TRACEBACK], "failed", "step 40 never finished"),
        ([*megatron(), "Exception ignored in: <function f>", *TRACEBACK], "ok", ""),
        ([*megatron(), f"[rank0]:W0102 03:04:05.6 1 a.py:1] {TRACEBACK[0]}"], "ok", ""),
        ([*CUT, *megatron()], "incomplete", "step 30 of 40"),
        (["steps: 9 iter time (s): 1", "steps: 5 iter time (s): 1"], "incomplete", "began again"),
        ([*CUT, *TRACEBACK, *megatron()], "failed", "ValueError"),
        (titan()[:8], "incomplete", "never finished"),
        (titan()[:-2], "incomplete", "step 20 of 30"),
        (nemo()[:-1], "incomplete", "step 3 of 4"),
        (deepspeed()[:-1], "incomplete", "before the end"),
        (["logging_steps=10,", *TRAINER_START, *trainer()[:3]], "incomplete", "step 30 of 50"),
        (trainer(), "incomplete", "which steps"),
    ],
)
def test_how_a_log_ends(sd, lines, status, words):
    assert words in read(sd, lines, status).get("reason", "")


def test_a_second_job_in_a_file_is_a_second_run(sd):
    runs = runs_of(sd, megatron() + megatron(ms=4000))
    assert [figures(run, "train.step_time") for run in runs] == [2, 4]
    floor = contract(sd, "metric: train.throughput, min: 20000 tokens/s")
    assert sd.judge(*floor, "job.log")["verdict"] == "reject"


def slower(lines, start, changes):
    """The log of a job that began at `start`, and took twice as long."""

    def moved(found):
        return stamp(start + 2 * (datetime.fromisoformat(found[0]) - zero).total_seconds())[:-4]

    zero = datetime.fromisoformat(stamp(0)[:-4])
    text = re.sub(r"2027-\S+ \d\d:\d\d:\d\d", moved, "\n".join(lines))
    for old, new in changes.items():
        text = text.replace(old, new)
    return text.split("\n")


def test_joined_logs_of_two_jobs_give_what_they_give_apart(sd):
    def stamped(lines):
        return [f"{stamp(10 * at)[:-4]} {line}" for at, line in enumerate(lines)]

    def named_first(lines):
        return [*lines[1:3], lines[0], *lines[3:]]

    def wider(at):
        return [line.replace("4xNVIDIA", "8xNVIDIA") for line in mlperf(at=at)]

    bars = [f"{trainer_loss(n)}\n 9%|# | {n}/50 [00:09<00:20]" for n in range(10, 51, 10)]
    bars.append(trainer_summary())
    pairs = [(mlperf(), wider(-200)), (named_first(mlperf()), named_first(wider(200)))]
    for first, changes in [
        (titan(), {"8,000": "2,000"}),
        (titan(), {"8,000": "2,000", "3.5000": "3.6000"}),
        (stamped(megatron()), {"size: 16": "size: 32", "2000.0": "4000.0"}),
        (nemo(), {"7.5": "7.6"}),
        (deepspeed(), {}),
        (stamped(bars), {}),
        (bars, {"0.001, 'epoch': 0.4": "0.002, 'epoch': 0.4", "100.0": "200.0"}),
    ]:
        second = slower(first, -300, changes)
        pairs += [(first, second), (first, second[:-2])]
    for index, (first, second) in enumerate(pairs):
        for name, lines in (f"apart/{index:02}a", first), (f"apart/{index:02}b", second):
            sd.write(name, "\n".join([*lines, ""]).encode())
        sd.write(f"joined/{index:02}", "\n".join([*first, *second, ""]).encode())
    apart, joined = (
        [
            (run["status"], run["facts"], [each.get("value") for each in run["measurements"]])
            for run in sd.parse(folder)
        ]
        for folder in ("apart", "joined")
    )
    assert joined == apart and len(joined) == 2 * len(pairs)


def test_the_log_of_a_node_whose_clock_is_off_is_no_second_job(sd):
    read(sd, titan() + [line.replace("23:59:19", "23:59:24") for line in titan()])


@pytest.mark.parametrize(
    ("outer", "inner"),
    [("megatron", "deepspeed"), ("mlperf-training", "nemo"), ("hf-trainer", "deepspeed")],
)
def test_a_log_that_two_readers_fit_is_one_run(sd, outer, inner):
    assert read(sd, [*LOGS[outer][:-2], *LOGS[inner], *LOGS[outer][-2:]])["format"] == outer


@pytest.mark.parametrize("order", [1, -1])
def test_joined_logs_of_several_frameworks_are_all_read(sd, order):
    runs = runs_of(sd, [line for lines in list(LOGS.values())[::order] for line in lines])
    assert sorted((run["format"], run["status"]) for run in runs) == [
        (name, "ok") for name in sorted(LOGS)
    ]


def test_debug_lines_of_nccl_keep_their_own_run(sd):
    debug = ["n1:7:7 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/0"]
    runs = runs_of(sd, debug + megatron())
    assert [run["format"] for run in runs] == ["nccl-debug", "megatron"]
    assert runs[0]["facts"]["transport"] == "socket"


def test_other_records_of_mlperf_are_not_claimed(sd):
    name = sd.write("detail.txt", mllog(0, "loadgen_version", "4.1") + "\n")
    assert sd("parse", name, status=2).stdout == ""


def test_variants_of_a_file_give_the_same_figures(sd):
    for name, lines in LOGS.items():
        sd.write(f"plain/{name}", "\n".join(lines).encode())
        dressed = "\ufeff" + "".join(f"[1,0]<stdout>:{line}\r\n" for line in lines)
        sd.write(f"dressed/{name}", gzip.compress(dressed.encode()))
    plain, dressed = ([{**run, "file": ""} for run in sd.parse(x)] for x in ("plain", "dressed"))
    assert plain == dressed and {run["format"] for run in plain} == FORMATS


def test_damaged_logs_are_read_without_a_crash(sd):
    chance = random.Random(1)
    for index, lines in enumerate(list(LOGS.values()) * 20):
        odd = chance.choice(["0", "-1", "1e308", "9" * 30, "nan", ""])
        damaged = [
            chance.choice([line, line[: chance.randrange(len(line))], line.replace("10", odd)])
            for line in chance.choices(lines, k=30)
        ]
        sd.write(f"damaged/{index}", "\n".join(damaged).encode())
    runs = [json.loads(line) for line in sd("parse", "--json", "damaged").stdout.splitlines()]
    assert {run["format"] for run in runs} == FORMATS


def under_the_probe(sd, timed_lines, per_node=1):
    job = Job(per_node=per_node, command=["train"], settings={"warmup": 1}).launch()
    for seconds, line in timed_lines:
        job.wait(seconds).say("log", rank=0, position=0, text=line)
    [run] = sd.parse(sd.write("probe.log", job.finish().text()))
    assert run["format"] == "train"
    return run


def test_under_the_probe_the_trainer_is_timed_by_arrival(sd):
    losses = trainer()
    run = under_the_probe(sd, [
        *((0, line) for line in TRAINER_START), (60, losses[0]), (20, losses[1]), (0.5, losses[1]),
        (6.5, "{'eval_loss': 1.0, 'eval_runtime': 7.0, 'epoch': 0.4}"), (20, losses[2]),
        (0, "Saving model checkpoint to out/checkpoint-30"), (35, losses[3]), (20, losses[4]),
        (0, trainer_summary(169.0)),
    ])  # fmt: skip
    assert run["status"] == "ok"
    assert figures(run, "train.throughput") == approx(4000)
    assert figures(run, "checkpoint.stall") == approx(15)
    spent = figures(run, "goodput.time", "cause")
    assert (spent["evaluation"], spent["checkpoint"]) == (approx(7), approx(15))
    assert spent["unexplained"] == approx(0)


def test_under_the_probe_a_log_keeps_its_own_times_and_its_errors(sd):
    lines = [(1, line) for line in megatron()]
    assert "counts 16 ranks, but was to have 32" in under_the_probe(sd, lines, 16)["reason"]
    run = under_the_probe(sd, lines, 8)
    assert (run["status"], figures(run, "train.step_time")) == ("ok", 2)
    assert under_the_probe(sd, [(1, line) for line in CUT + TRACEBACK], 8)["status"] == "failed"


FOLDERS = ["training-logs", "mlperf-training"]
# These describe the file, and no gate could use them.
ABOUT_THE_FILE = {"mllog_records", "loss_lines", "step_lines", "save_ms_min"}
NOT_OK = {
    "megatron-deepspeed-pdsh.log": "failed",
    "megatron-gpt3-skipped-iterations.log": "incomplete",
    "nemo2-async-checkpoint.log": "incomplete",
    "stable-diffusion-raw-slurm.out": "incomplete",
}


def last(metric, scale=1):
    return lambda run: scale * measured(run, metric)[-1] if measured(run, metric) else "absent"


FACTS = {
    "benchmark": lambda run: manifest(run)["model"],
    "run_stop_status": lambda run: {"ok": "success", "incomplete": "absent"}[run["status"]],
    "run_ms": last("train.time_to_target", 1000),
    "last_loss": last("train.loss"),
    "last_lm_loss": last("train.loss"),
    "train_runtime_s": lambda run: figures(run, "train.step_time") * figures(run, "train.steps"),
    "save_ms_max": last("checkpoint.stall", 1000),
    "iteration_lines": last("train.steps"),
    "last_iteration_ms": last("train.step_history", 1000),
    "last_step_s": last("train.step_history"),
    "last_tps": last("train.gpu_throughput"),
}


def test_every_recorded_fact_is_reproduced(sd, corpus):
    runs = read_corpus(sd, corpus, FOLDERS)
    recorded = {k: v for folder in FOLDERS for k, v in corpus_facts(corpus, folder).items()}
    assert recorded and set(runs) == set(recorded)
    for path, facts in recorded.items():
        [run] = [each for each in runs[path] if each["format"] != "nccl-debug"]
        assert run["status"] == NOT_OK.get(path.split("/")[1], "ok"), path
        for fact in facts.keys() - ABOUT_THE_FILE:
            found, written = FACTS[fact](run), facts[fact]
            if fact == "train_runtime_s":  # one for each node
                written = max(written.split(","), key=float)
            if not isinstance(found, str):
                written = approx(float(written.replace(",", "")), rel=1e-9)
            assert found == written, (path, fact)


@pytest.mark.lengthy
def test_no_other_file_is_claimed(sd, corpus):
    others = [path.name for path in corpus.iterdir() if path.name not in FOLDERS]
    for path, runs in read_corpus(sd, corpus, others).items():
        assert not FORMATS & {run["format"] for run in runs}, path


def test_mlperf_records_beyond_the_limit_of_a_line_are_not_dropped_in_silence(sd):
    first, *rest = mlperf()
    read(sd, [first, mllog(0, "seed", 1) * 64, *rest])
    run = read(sd, [first, mllog(0, "seed", 1) * 65, *rest], "incomplete")
    assert "limit of 64 records" in run["reason"]
