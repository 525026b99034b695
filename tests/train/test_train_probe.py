"""The training probe, on jobs whose nodes are all this machine."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from conftest import EXECUTABLE, ROOT, SANITIZERS
from fakes import fake

FAKE_JOB = [sys.executable, "-I", "-S", str(Path(__file__).with_name("fake_job.py"))]
ENDLESS = 10**9
# A rank, and a child of it in a session of its own, both deaf to SIGTERM.
STUBBORN = "trap '' TERM; setsid sleep 600 & echo pids $$ $!; "


class Job:
    """The probes of one job, and what the first has printed."""

    def __init__(self, stack, folder, keys, options, env):
        self.stack, self.folder, self.options, self.env = stack, folder, options, env
        self.storage, self.lines, self.members = folder / "storage", [], []
        self.storage.mkdir(exist_ok=True)
        program = {} if "command" in keys else {"python": FAKE_JOB}
        usual = {"hosts": ["a", "b"], "ranks_per_node": 1, "lives": [{}], "wait": 60}
        self.keys = {**usual, "storage": str(self.storage), **program, **keys}
        (folder / "job.json").write_text(json.dumps(self.keys))
        serve = ["--serve", "--bind=127.0.0.1"] if self.keys["hosts"][1:] else []
        self.leader = self.start("--job=job.json", *serve)
        self.first = json.loads(self.leader.stdout.readline())
        self.token = serve and self.leader.stdout.readline().removeprefix("ready ").strip()

    def start(self, *args, env=None, wrapper=()):
        process = subprocess.Popen(
            [*wrapper, EXECUTABLE, "probe", "train", "--raw", *args, *self.options],
            cwd=self.folder,
            env={**os.environ, **SANITIZERS, **self.env, **(env or {})},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def join(self, position, **how):
        self.members.append(self.start(f"--connect={self.token}", f"--position={position}", **how))

    def read(self, until=lambda: False):
        while not until() and (text := self.leader.stdout.readline()):
            assert text.startswith(('{"train": "', '{"end": "done"')), text
            self.lines.append(json.loads(text))
            assert self.first["t"] <= self.lines[-1]["t"] < self.first["t"] + 600
        return self

    def finish(self):
        self.read()
        assert self.leader.wait(60) == 0
        assert self.lines[-1]["end"] == "done"
        assert self.keys.get("keep") or not list(self.storage.iterdir())
        return self

    def all(self, name, *fields, **having):
        """The lines of that name; or one field of each; or several."""
        lines = [line for line in self.lines if line.get("train") == name]
        lines = [line for line in lines if having.items() <= line.items()]
        if len(fields) == 1:
            return [line.get(fields[0]) for line in lines]
        return [tuple(map(line.get, fields)) if fields else line for line in lines]

    def order(self, *names):
        return [line["train"] for line in self.lines if line.get("train") in names]

    def pids(self):
        return [int(pid) for text in self.all("log", "text") for pid in text.split()[1:]]


@contextmanager
def started(folder, *options, env=None, joins=True, **keys):
    with ExitStack() as stack:
        job = Job(stack, folder, keys, options, env or {})
        for position in range(1, len(job.keys["hosts"]) if joins else 0):
            job.join(position)
        yield job


def run(folder, *options, **keys):
    with started(folder, *options, **keys) as job:
        job.finish()
        for member in job.members:
            lines = member.communicate(timeout=60)[0].splitlines()
            assert (member.returncode, lines[1:]) == (0, ['{"end": "done"}'])
        return job


def shell(script):
    return ["sh", "-c", script]


def printing(folder, text, **keys):
    """A job of one process that prints the text, and speaks for ranks 0 and 1."""
    (folder / "text").write_bytes(text if isinstance(text, bytes) else text.encode())
    usual = {"hosts": ["a"], "per": "node", "ranks_per_node": 2}
    return run(folder, command=["cat", "text"], **{**usual, **keys})


def eventually(holds):
    for _ in range(3000):
        if holds():
            return True
        time.sleep(0.02)
    return False


def are_gone(pids):
    return pids and not any(Path(f"/proc/{pid}").exists() for pid in pids)


def test_a_job_is_prepared_and_its_ranks_are_gathered(tmp_path):
    settings = {"steps": 6, "save_every": 4}
    job = run(tmp_path, ranks_per_node=2, prepare=True, keep=True, settings=settings, tier="smoke")
    assert (job.first["shakedown"], job.first["job"]) == ("train", job.keys)
    assert job.order("joined", "prepared", "launch") == ["joined", "joined", "prepared", "launch"]
    assert job.all("joined", "position") == [0, 1]
    assert job.all("launch", "life", "plan", "nodes", "ranks") == [(1, 0, 2, 4)]
    assert sorted(job.all("start", "rank")) == [0, 1, 2, 3]
    assert all(job.all("step", "step", rank=rank) == [1, 2, 3, 4, 5, 6] for rank in range(4))
    exits = job.all("exit", "rank", "position", "code", "stopped")
    assert sorted(exits) == [(rank, rank // 2, 0, None) for rank in range(4)]
    [folder] = job.storage.iterdir()
    assert len(list(folder.glob("data/shard*"))) == 4
    carried = {path.name: path.read_bytes() for path in folder.glob("job/*")}
    assert carried == {path.name: path.read_bytes() for path in ROOT.glob("workloads/train/*.py")}
    assert not (tmp_path / "shakedown-train.folder").exists()


def test_each_life_has_its_environment(tmp_path):
    lives = [{"settings": {"steps": 7}}, {"nodes": 1}]
    keys = {"ranks_per_node": 2, "duration": 500, "settings": {"steps": 5, "seed": 1}}
    job = run(tmp_path, command=["env"], lives=lives, env={"OMP_NUM_THREADS": "6"}, **keys)
    second = job.lines.index(job.all("launch")[1])

    def environment(lines, rank):
        texts = [line["text"] for line in lines if "text" in line and line["rank"] == rank]
        return dict(text.split("=", 1) for text in texts if "=" in text)

    wide, narrow = environment(job.lines[:second], 3), environment(job.lines[second:], 1)
    expected = {
        "RANK": "3",
        "WORLD_SIZE": "4",
        "LOCAL_RANK": "1",
        "LOCAL_WORLD_SIZE": "2",
        "GROUP_RANK": "1",
        "NODE_RANK": "1",
        "NNODES": "2",
        "MASTER_ADDR": "127.0.0.1",
        "PYTHONUNBUFFERED": "1",
        "OMP_NUM_THREADS": "6",
        "GLOO_SOCKET_IFNAME": os.environ.get("GLOO_SOCKET_IFNAME", "lo"),
        "SHAKEDOWN_LIFE": "1",
        "SHAKEDOWN_STEPS": "7",
        "SHAKEDOWN_NODES": "a,b",
    }
    assert {name: wide[name] for name in expected} == expected
    names = "WORLD_SIZE", "SHAKEDOWN_LIFE", "SHAKEDOWN_STEPS", "SHAKEDOWN_NODES"
    assert [narrow[name] for name in names] == ["2", "2", "5", "a"]
    assert wide["MASTER_PORT"] != narrow["MASTER_PORT"]
    assert 16384 <= int(wide["MASTER_PORT"]) < 28672
    first, last = (json.loads(each["SHAKEDOWN_SETTINGS"]) for each in (wide, narrow))
    assert 0 < last.pop("seconds") < first.pop("seconds") <= 500
    assert first == {"steps": 7, "seed": 1, "folder": wide["SHAKEDOWN_FOLDER"]}
    assert Path(first["folder"]).parent == job.storage


def test_a_kill_a_restore_on_fewer_nodes_and_a_tear(tmp_path):
    kill = {"rank": -1, "commits": 2, "steps": 3}
    again = {"settings": {"more_steps": 2, "most_saves": 0}}
    lives = [{"kill": kill}, {"nodes": 1, **again}, {"tear": True, **again}]
    settings = {"steps": ENDLESS, "save_every": 4, "most_saves": 2}
    job = run(tmp_path, lives=lives, settings=settings, fold=100, keep=True)
    assert job.order("launch", "kill", "tear") == ["launch", "kill", "launch", "tear", "launch"]
    assert job.all("launch", "life", "plan", "ranks") == [(1, 0, 2), (2, 1, 1), (3, 2, 2)]
    assert job.all("kill", "rank") == [1]
    assert job.all("exit", "rank", "signal", "stopped")[0] == (1, 9, None)
    assert max(job.all("step", "step", rank=1)) >= 11
    assert job.all("restore", "step") == [8, 4, 4]
    [(step, file)] = job.all("tear", "step", "file")
    assert (step, Path(file).name, job.all("quarantine", "step")) == (8, "rank1", [8])
    torn = next(job.storage.glob("*/checkpoints/8.damaged/rank1")).read_bytes()
    assert (len(torn), torn[:-4096]) == (6001, b"\10" * 1905) and 8 not in torn[-4096:]


@pytest.mark.parametrize(
    ("make", "why"),
    [
        ("ln -s $PWD/mine $F/saved", "is outside the job's folder"),
        ("mkdir $F/saved; ln -s $PWD/mine/file $F/saved", "holds no data"),
        ("mkdir $F/saved; ln $PWD/mine/file $F/saved", "another name"),
        ("true", "No such file"),
        ("exit", "none was committed"),
    ],
)
def test_only_our_own_files_are_torn_or_removed(sd, make, why):
    sd.write("mine/file", "precious")
    commit = r'echo "{\"train\": \"commit\", \"step\": 1, \"path\": \"$F/saved\"}"'
    command = shell(f"F=$SHAKEDOWN_FOLDER; {make}; {commit}")
    job = run(sd.folder, hosts=["a"], command=command, lives=[{}, {"tear": True}])
    assert job.order("launch", "tear", "problem") == ["launch", "problem"]
    assert why in job.all("problem", "text")[0]
    assert (sd.folder / "mine/file").read_text() == "precious"


def test_a_kill_that_never_comes_and_one_without_commits(tmp_path):
    step = """echo '{"train": "step", "rank": 3, "step": %d}'; """
    script = f"[ $SHAKEDOWN_LIFE = 1 -o $RANK = 0 ] && exit; {step % 41}{step % 42}sleep 600"
    lives = [{"kill": {"commits": 1}}, {"kill": {"rank": 3, "commits": 0, "steps": 2}}]
    job = run(tmp_path, command=shell(script), per="node", ranks_per_node=2, lives=lives)
    assert job.order("launch", "step", "kill") == ["launch", "launch", "step", "step", "kill"]
    assert job.all("kill", "rank") == job.all("exit", "rank", signal=9) == [2]


def test_a_kill_of_a_node_takes_all_its_ranks_and_no_other(tmp_path):
    step = """echo '{"train": "step", "rank": 3, "step": 1}'"""
    script = f"[ $SHAKEDOWN_LIFE = 2 ] && exit; [ $RANK = 3 ] && {step}; exec sleep 600"
    lives = [{"kill": {"node": True, "commits": 0, "steps": 1}}, {}]
    job = run(tmp_path, command=shell(script), ranks_per_node=2, lives=lives)
    assert job.order("launch", "kill") == ["launch", "kill", "launch"]
    assert job.all("kill", "rank", "whole_node") == [(3, True)]
    assert sorted(job.all("exit", "rank", signal=9)) == [2, 3]
    assert sorted(job.all("exit", "rank", stopped=True)) == [0, 1]


def test_a_failure_is_launched_again_while_restarts_remain(tmp_path):
    settings = {"steps": 4, "fake": {"fault": "exit", "ranks": [1], "lives": [1, 3], "at": 2}}
    job = run(tmp_path, settings=settings, restarts=1, lives=[{}, {}, {}])
    assert job.all("launch", "life", "plan") == [(1, 0), (2, 0), (3, 1)]
    assert job.all("exit", "t") == sorted(job.all("exit", "t"))
    assert job.all("exit", "rank", code=3) == [1, 1]
    assert job.all("log", "position", "rank", text="ValueError: made up") == [(1, 1)] * 2


def test_the_cause_comes_first_and_the_rest_is_stopped(tmp_path):
    script = f"""case $RANK in
        0) {STUBBORN} touch ready; wait;;
        1) until [ -e ready ]; do sleep 0.01; done; exit 7;;
        esac"""
    job = run(tmp_path, command=shell(script))
    exits = job.all("exit", "rank", "code", "signal", "stopped")
    assert exits == [(1, 7, None, None), (0, None, 9, True)]
    assert are_gone(job.pids())


def test_a_failed_preparation_ends_the_job(tmp_path):
    job = run(tmp_path, prepare=True, settings={"fake": {"fault": "storage", "ranks": [1]}})
    assert job.all("fault", "rank", "kind") == [(1, "storage")]
    assert job.all("exit", "rank", code=1) == [1] and not job.all("exit", code=0)
    assert job.order("start", "prepared", "launch", "problem") == ["problem"]


def test_a_program_that_is_missing_says_so(tmp_path):
    job = run(tmp_path, hosts=["a"], python=["./no-python"])
    assert job.all("exit", "code") == [127]
    assert job.all("log", "text") == ["cannot run ./no-python: No such file or directory"]


def test_a_hang_names_the_halted_and_chatter_is_no_progress(tmp_path):
    script = """echo '{"train": "start"}'; [ $RANK = 1 ] && kill -STOP $$
        while echo '{"train": "stuck"}'; do echo waiting; sleep 0.2; done"""
    job = run(tmp_path, command=shell(script), wait=1)
    [(seconds, halted)] = job.all("silent", "seconds", "halted")
    assert seconds >= 1 and {"rank": 1, "state": "T"} in halted
    assert job.all("exit", "signal", "stopped", "due") == [(15, True, None)] * 2


def test_output_is_progress_until_the_duration_is_over(tmp_path):
    command = shell("while echo working; do sleep 0.1; done")
    job = run(tmp_path, hosts=["a"], command=command, wait=2, duration=0.5, lives=[{}, {}])
    assert job.order("launch", "silent") == ["launch"]
    assert job.all("exit", "signal", "stopped", "due") == [(15, True, True)]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_a_lost_node_ends_the_job(tmp_path, number):
    command = shell("setsid sleep 600 & echo pids $$ $!; wait")
    options = ["--wait=3s"] if number == signal.SIGSTOP else []
    with started(tmp_path, *options, command=command, restarts=3) as job:
        job.read(until=lambda: len(job.pids()) == 4)
        os.killpg(job.members[0].pid, number)
        job.finish()
    assert job.all("lost", "position") == [1] and len(job.all("launch")) == 1
    assert job.all("exit", "rank", "stopped") == [(0, True)]
    assert eventually(lambda: are_gone(job.pids()))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_outlives_the_leader(tmp_path, number):
    with started(tmp_path, command=shell(STUBBORN + "wait")) as job:
        job.read(until=lambda: len(job.pids()) == 4)
        os.killpg(job.leader.pid, number)
        job.read()
        assert job.leader.wait(60) != 0 and "end" not in job.lines[-1] and not job.all("lost")
        assert job.members[0].wait(60) in (0, 1)
        assert eventually(lambda: are_gone(job.pids()) and not list(job.storage.iterdir()))
    if number == signal.SIGTERM:
        assert job.all("problem", "text") == ["the probe was told to stop"]


def test_children_end_with_a_rank_that_succeeds(tmp_path):
    job = run(tmp_path, hosts=["a"], command=shell(STUBBORN))
    assert job.all("exit", "code") == [0] and are_gone(job.pids())


def test_clean_removes_only_the_folder_that_was_noted(sd):
    sd("probe", "train", "--clean", status=0)
    with started(sd.folder, hosts=["a"], command=shell("echo here; sleep 600")) as job:
        job.read(until=lambda: job.all("log"))
        sd.write("storage/shakedown-train-0123456789abcdef/file", "another job's")
        sd("probe", "train", "--clean", status=0)
        assert os.listdir(job.storage) == ["shakedown-train-0123456789abcdef"]
    sd.write("other/shakedown-train.folder", str(job.storage))
    sd.folder /= "other"
    assert "names no folder of a training job" in sd("probe", "train", "--clean", status=1).stderr
    assert list(job.storage.glob("*/file"))


def test_events_are_told_from_text(tmp_path):
    texts = [
        '{"train": "exit", "rank": 0, "code": 0}',
        '{"train": "corpus.txt"}',
        '{"train": "step", "step": 9',
        '{"end": "done"}',
        """+ echo '{"train": "end"}'""",
    ]
    lines = [
        '[default1]:{"train": "start", "rank": 1, "t": 5}',
        '\x1b[32m{"train":"ready","rank":1,"flops_per_token":100000000000000000000}\x1b[0m\r',
        '{"train": "step", "step": 1, "loss": NaN, "steps": 9, "loader": "NaN"}{"train": "end"}',
        '{"train": "novel", "t": 1e30}',
        *texts,
    ]
    job = printing(tmp_path, "\n".join(lines).encode() + b"\n10%\r20%\r\n\nbad \xff\0 byte")
    assert job.all("log", "text") == [*texts, "10%", "20%", "bad \ufffd byte"]
    assert job.all("start", "rank") == [1] and job.all("end", "rank") == [0]
    assert job.all("ready", "rank", "flops_per_token") == [(1, 1e20)]
    assert job.all("step", "loss", "steps", "loader") == [(None, None, "NaN")]
    assert len(job.all("exit")) == len(job.all("novel")) == 1


def test_a_rank_speaks_only_for_itself(tmp_path):
    job = printing(tmp_path, '{"train": "start", "rank": 7}', per="rank")
    assert sorted(job.all("start", "rank")) == [0, 1]


def test_ordinary_steps_are_folded(tmp_path):
    unusual = {7: {"seconds": 3.5}, 10: {"loss": None}}
    lines = []
    for step in [*range(1, 22), 30, 31]:
        usual = {"step": step, "seconds": 2, "input": 0.25, "tokens": 10, "loss": step}
        marks = {"loader": "cold" if step < 16 else "warm", "traced": step > 18}
        for rank in (0, 1):
            lines.append({"train": "step", "rank": rank, **usual, **marks, **unusual.get(step, {})})
        if step == 12:
            lines.append({"train": "save", "rank": 1})
    job = printing(tmp_path, "\n".join(map(json.dumps, lines)), fold=4)
    assert job.all("step", "steps", rank=0) == [None] * 23
    folds = {step: steps or 1 for step, steps in job.all("step", "step", "steps", rank=1)}
    assert list(folds) == [1, 5, 6, 7, 9, 10, 12, 15, 16, 18, 19, 21, 31]
    assert list(folds.values()) == [1, 4, 1, 1, 2, 1, 2, 3, 1, 2, 1, 2, 2]
    assert job.all("step", "seconds", "input", "tokens", "loss", steps=4) == [(8, 1, 40, 5)]
    own = [line for line in job.lines if line.get("rank") == 1]
    assert own[own.index(job.all("save")[0]) - 1]["step"] == 12


def test_logs_are_bounded_and_keep_their_ends(tmp_path):
    script = "seq -f '%0200.0f' 8000; printf '%020000d' 1"
    job = run(tmp_path, hosts=["a"], python=shell(script))
    numbers = [int(line["text"]) for line in job.all("log")[:-1] if "dropped" not in line]
    assert numbers[0] == 1 and numbers[-50:] == list(range(7951, 8001)) and len(numbers) < 4000
    assert len(numbers) + sum(filter(None, job.all("log", "dropped"))) == 8000
    assert len(job.all("log")[-1]["text"]) + job.all("log")[-1]["cut"] == 20000
    assert len(run(tmp_path, hosts=["a"], command=shell(script)).all("log")) == 8001


def test_traces_are_read_after_the_last_life(tmp_path):
    lives = [{}, {"nodes": 1, "settings": {"fake": {"trace": '{"traceEvents": ['}}}]
    job = run(tmp_path, settings={"steps": 4, "trace_steps": 2}, lives=lives, keep=True)
    assert job.order("exit", "trace") == ["exit"] * 3 + ["trace"] * 4
    traces = job.all("trace", "rank", "step", "life", "span_us", "compute_us", "cpu")
    assert sorted(traces) == [
        (rank, step, 1, 1000, 600, True) for rank in (0, 1) for step in (3, 4)
    ]
    file = job.all("profile", "file", rank=1)[0]
    digest = subprocess.check_output(["sha256sum", file], text=True).split()[0]
    assert job.all("trace", "sha256", rank=1) == [digest] * 2
    [text] = job.all("log", "text")
    assert "the trace is not read" in text and "life2-rank0.json" in text


def unshared(*flags):
    command = ["unshare", "--map-root-user", *flags]
    if subprocess.run([*command, "true"], capture_output=True, check=False).returncode:
        pytest.skip(f"this machine refuses `{' '.join(command)}`")
    return command


def test_storage_that_is_not_shared(tmp_path):
    wrapper = [*unshared("--mount"), *shell('mount -t tmpfs none storage && exec "$@"'), "sh"]
    with started(tmp_path, joins=False, wait=0.3) as job:
        job.join(1, wrapper=wrapper)
        job.finish()
    [(position, text)] = job.all("problem", "position", "text")
    assert position == 1 and "not shared" in text and not job.all("launch")


def test_a_node_whose_steady_clock_differs(tmp_path):
    wrapper = unshared("--time", "--monotonic=86400", "--fork", "--kill-child")
    with started(tmp_path, joins=False, settings={"steps": 2}) as job:
        job.join(1, wrapper=wrapper)
        job.finish()
    assert abs(job.all("joined", "offset")[1]) < 60 and job.all("step", "step", rank=1) == [1, 2]


def test_storage_that_is_absent(tmp_path):
    job = run(tmp_path, storage="absent")
    assert job.all("problem", "text") == [
        "cannot make a folder in absent: No such file or directory"
    ]


def test_nodes_that_do_not_join(tmp_path):
    with started(tmp_path, "--wait=1s", joins=False) as job:
        job.finish()
    assert job.all("problem", "position", "text") == [(1, "the node did not join within 1 s")]


def test_ranks_are_one_on_each_gpu(tmp_path):
    env = fake("nvml", gpus=3)
    keys = {"command": ["true"], "ranks_per_node": 0}
    assert run(tmp_path, env=env, **keys).all("launch", "ranks") == [6]
    with started(tmp_path, env=env, joins=False, **keys) as job:
        job.join(1, env={"CUDA_VISIBLE_DEVICES": "0,2"})
        job.finish()
    assert job.all("problem", "position", "text") == [
        (1, "the nodes differ in their GPUs: this one has 2, and a has 3")
    ]


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="NVIDIA's driver would answer first")
def test_gpus_of_amd_and_none_at_all(sd):
    keys = {"hosts": ["a"], "command": ["true"], "ranks_per_node": 0}
    assert "there is no GPU" in run(sd.folder, "--root=.", **keys).all("problem", "text")[0]
    for node, units in enumerate([0, 1216, 1216]):
        sd.write(f"sys/class/kfd/kfd/topology/nodes/{node}/properties", f"simd_count {units}\n")
    assert run(sd.folder, "--root=.", **keys).all("launch", "ranks") == [2]


def test_the_smoke_job_needs_no_file(sd):
    options = ["--dir=.", "--device=cpu", "--ranks=2", "--steps=5", "--python", " ".join(FAKE_JOB)]
    output = sd("probe", "train", "--raw", *options, status=0).stdout
    first, *lines = map(json.loads, output.splitlines())
    assert (first["job"]["tier"], first["job"]["job"]) == ("smoke", "full")
    assert [line["step"] for line in lines if line.get("train") == "commit"] == [2, 4]
    assert [line["code"] for line in lines if line.get("train") == "exit"] == [0, 0]
    assert "train, ok" in sd("probe", "train", *options, status=0).stdout
    assert not list(sd.folder.iterdir())


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"hosts": []}, "`hosts` is a list"),
        ({"hosts": ["a", "b"]}, "--serve and a job with several hosts"),
        ({"python": ["python3"]}, "either `python` or `command`"),
        ({"command": "true"}, "`command` is a list"),
        ({"per": "gpu"}, "`per` is rank"),
        ({"storage": ""}, "`storage` names a folder"),
        ({"wait": "5m"}, "`wait` is a number of seconds"),
        ({"keep": "yes"}, "`keep` is true or false"),
        ({"lives": []}, "`lives` is a list"),
        ({"lives": [{}, {"nodes": 2}]}, "life 2: `nodes` is a whole number from 1 to 1"),
        ({"lives": [{"kill": {"rank": 1}}]}, "life 1: `rank` is a whole number from -1 to 0"),
    ],
)
def test_a_bad_job_file_is_refused(sd, keys, why):
    usual = {"hosts": ["a"], "ranks_per_node": 1, "storage": ".", "command": ["true"]}
    sd.write("job.json", json.dumps({**usual, "lives": [{}], **keys}))
    assert why in sd("probe", "train", "--job=job.json", status=2).stderr


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ("", "needs one of --dir, --job"),
        ("--job=absent.json", "absent.json"),
        ("--clean --steps=3", "--steps goes with --dir"),
        ("--dir=. --device=tpu", "--device is cuda or cpu"),
        ("--dir=. --position=1", "--connect and --position go together"),
    ],
)
def test_bad_options_are_refused(sd, options, why):
    assert why in sd("probe", "train", *options.split(), status=2).stderr
