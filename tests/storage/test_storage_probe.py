"""The storage probe on this machine's own file systems, which the tests damage as it runs."""

import contextlib
import fcntl
import json
import lzma
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from conftest import EXECUTABLE, SANITIZERS
from shapes import wait_for
from storage_jobs import contract, figure, remarks, results, section, serious, unmet

PROBE = [str(EXECUTABLE), "probe", "storage", "--raw"]
ENV = {**os.environ, **SANITIZERS}
FILE_BYTES = 256 * 1024


@pytest.fixture
def fs(sd):
    """A folder with somebody's file in it, which must be all that is there in the end."""
    folder = sd.folder / "shared storage"
    folder.mkdir()
    (folder / "theirs").write_text("kept")
    yield folder
    wait_for(lambda: os.listdir(folder) == ["theirs"])
    assert (folder / "theirs").read_text() == "kept"


def probe(sd, *flags, status=0):
    return json.loads(sd("probe", "storage", "--json", *flags, status=status).stdout)


class Job:
    """A leader that cannot get more than one line ahead of the test, and its followers."""

    def __init__(self, sd, fs, nodes, path="write", **settings):
        self.sd, self.fs, self.lines = sd, fs, []
        hosts = [f"n{i + 1}" for i in range(nodes)]
        burst = {"size": f"{2 * nodes * FILE_BYTES} B", **settings.pop("write", {})}
        sizes = {"write": burst} if path == "write" else {}
        storage = section(fs, path, **sizes, **settings)
        contract(sd, ",".join(hosts), storage)
        sd.write("job.json", json.dumps({"hosts": hosts, "storage": storage, "slow_below": 0}))
        self.pipe, end = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
        fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, 4096)
        serves = ["--serve", "--bind=127.0.0.1"] if nodes > 1 else []
        argv = [*PROBE, "--job=job.json", *serves]
        self.leader = subprocess.Popen(argv, cwd=sd.folder, stdout=end, env=ENV)
        os.close(end)
        token = self.read_until("ready ").split()[1] if nodes > 1 else None
        self.followers = [
            subprocess.Popen(
                [*PROBE, f"--connect={token}", f"--position={position}"],
                stdout=subprocess.DEVNULL,
                env=ENV,
            )
            for position in range(1, nodes)
        ]

    def read_until(self, text):
        while line := os.read(self.pipe, 4096).decode():
            self.lines.append(line)
            if text and text in line:
                return line
        assert not text, self.lines
        return None

    def written(self, name):
        """A file of the burst, once it is whole and before anybody has read it."""
        if not any('"folders"' in line for line in self.lines):
            self.read_until('"folders"')
        [home] = self.fs.glob("shakedown-storage-*")
        file = home / "data" / name
        wait_for(lambda: file.exists() and file.stat().st_size == FILE_BYTES)
        return file

    def finish(self):
        self.read_until(None)
        os.close(self.pipe)
        for process in [self.leader, *self.followers]:
            assert process.wait(60) != 99
        self.sd.write("job.log", "".join(self.lines))
        return self.sd.judge("--contract=c.yaml", "job.log")


def overwrite(file, offset, data):
    with open(file, "r+b") as opened:
        opened.seek(offset)
        opened.write(data)
        opened.flush()
        os.fsync(opened.fileno())


def test_a_folder_and_a_size_are_enough(sd, fs):
    run = probe(sd, "--dir", fs.name, "--size", "2MiB")
    assert run["status"] == "ok" and run["facts"]["protocol"] == "posix"
    assert figure(run, "storage.checkpoint_size") == 2 << 20
    took = figure(run, "storage.write_time")
    assert figure(run, "storage.write") == pytest.approx((2 << 20) / 1e9 / took, rel=1e-3)
    assert results(run, "storage.read")[0]["value"] > 0
    assert figure(run, "storage.wrong") == 0
    assert "read back its own data" in remarks(run)


def test_large_blocks_with_a_short_last_one(sd, fs):
    run = probe(sd, "--dir", fs, "--size=3200KiB", "--block=512KiB", "--threads=2")
    assert figure(run, "storage.checkpoint_size") == 3200 << 10
    assert run["status"] == "ok" and figure(run, "storage.wrong") == 0


def test_reads_from_memory_are_never_cold(sd):
    if " /dev/shm tmpfs " not in Path("/proc/mounts").read_text():
        pytest.skip("/dev/shm is no tmpfs")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        run = probe(sd, "--dir", folder, "--size", "100000")
    assert figure(run, "storage.read", cache="warm") > 0
    assert figure(run, "storage.read", cache="cold") is None
    assert figure(run, "storage.tested", test="read") is None
    assert "(tmpfs) was tested without direct I/O" in remarks(run)


def test_it_says_when_it_did_without_direct_io(sd, fs):
    sd.write("j", json.dumps({"hosts": ["a"], "storage": section(fs, "read", direct=False)}))
    assert "was tested without direct I/O" in remarks(probe(sd, "--job=j"))


def test_the_data_neither_compresses_nor_repeats(sd, fs):
    job = Job(sd, fs, 1)
    data = job.written("0.0").read_bytes() + job.written("0.1").read_bytes()
    assert unmet(job.finish()) == {}
    assert len(lzma.compress(data, preset=1)) > 0.99 * len(data)
    assert len({data[at : at + 16] for at in range(0, len(data), 16)}) == len(data) // 16


def flip_a_bit(file, other):
    overwrite(file, 70001, bytes([file.read_bytes()[70001] ^ 1]))
    return 1, [70001]


def misplace_a_block(file, other):
    overwrite(file, 8192, file.read_bytes()[65536 : 65536 + 8192])
    return 2, range(8192, 8200)


def swap_in_another_file(file, other):
    overwrite(file, 0, other.read_bytes())
    return 64, range(8)


def cut_it_short(file, other):
    os.truncate(file, FILE_BYTES - 4096)
    return 1, [FILE_BYTES - 4096]


@pytest.mark.parametrize(
    "damage", [flip_a_bit, misplace_a_block, swap_in_another_file, cut_it_short]
)
def test_corrupted_data_rejects_and_the_storage_is_blamed(sd, fs, damage):
    job = Job(sd, fs, 3)
    pages, offsets = damage(job.written("1.1"), job.written("2.1"))
    verdict = job.finish()
    assert verdict["verdict"] == "reject" and verdict["nodes_with_findings"] == []
    [failure] = verdict["gate"]["wrong-data:storage"]["failures"]
    assert failure["value"] == pages
    assert failure["labels"]["note"] in [f"data/1.1 at offset {at}" for at in offsets]
    [finding] = serious(verdict)
    assert finding["part"] == "storage" and "n1 read" in finding["text"]


def test_a_call_that_hangs_is_a_finding_within_the_wait(sd, fs):
    job = Job(sd, fs, 1, wait="2 s")
    file = job.written("0.1")
    file.unlink()
    os.mkfifo(file)
    verdict = job.finish()
    [finding] = serious(verdict)
    assert verdict["verdict"] == "reject" and finding["part"] == "storage"
    assert "the storage does not answer" in finding["text"]
    assert "data/0.1 has not returned after 2 s" in finding["text"]


def test_a_file_that_vanishes_rejects(sd, fs):
    job = Job(sd, fs, 2)
    job.written("0.0").unlink()
    verdict = job.finish()
    assert verdict["verdict"] == "reject" and verdict["nodes_with_findings"] == []
    assert "data/0.0: No such file" in serious(verdict)[0]["text"]


def test_a_node_that_drops_out_holds_the_verdict(sd, fs):
    job = Job(sd, fs, 2)
    job.written("1.0")
    job.followers[0].kill()
    job.followers[0].wait()
    verdict = job.finish()
    assert verdict["verdict"] == "hold" and verdict["nodes_with_findings"] == ["n2"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_leader_that_is_ended_passes_nothing_and_leaves_nothing(sd, fs, ending):
    job = Job(sd, fs, 2)
    job.written("1.0")
    job.leader.send_signal(ending)
    assert job.finish()["verdict"] == "hold"


def test_a_fill_that_is_killed_passes_nothing_and_leaves_nothing(sd, fs):
    job = Job(sd, fs, 2, write={"fill": "3 MiB"})
    job.read_until('"fill1"')
    assert list(fs.glob("*/fill0/*"))
    job.leader.kill()
    assert job.finish()["gate"]["storage-fill-tested"]["state"] == "not-tested"


def test_too_little_room_is_found_before_anything_is_written(sd, fs):
    run = probe(sd, "--dir", fs, "--size", "4000TiB", status=1)
    assert run["status"] == "incomplete" and run["measurements"] == []
    assert "too full: the write test needs 4398047 GB, and" in run["reason"]


def test_a_missing_folder_is_not_made(sd):
    run = probe(sd, "--dir", "absent", "--size", "1MiB", status=1)
    assert "cannot make a folder in" in run["reason"] and "No such file" in run["reason"]
    assert not (sd.folder / "absent").exists()


def test_clean_removes_only_a_folder_of_ours(sd, fs):
    sd.write("j", json.dumps({"hosts": ["a", "b"], "storage": section(fs, "write")}))
    ours = fs / "shakedown-storage-0123456789abcdef"
    (ours / "data").mkdir(parents=True)
    sd.write("shakedown-storage.folder", str(fs))
    assert "names no folder" in sd("probe", "storage", "--clean", "--job=j", status=1).stderr
    sd.write("shakedown-storage.folder", str(ours))
    sd("probe", "storage", "--clean", "--job=j", status=0)
    assert not ours.exists()


@pytest.mark.parametrize("path", ["write", "read"])
def test_a_load_goes_on_until_it_is_stopped(sd, fs, path):
    argv = [*PROBE, f"--dir={fs}", "--size=128KiB", "--threads=1", f"--load={path}"]
    with contextlib.ExitStack() as stack:
        load = stack.enter_context(subprocess.Popen(argv, stdout=subprocess.PIPE, env=ENV))
        stack.callback(load.terminate)
        output = b""
        while not output.endswith(b"ready\n"):
            assert (line := load.stdout.readline()), output
            output += line
        load.terminate()
        output += load.stdout.read()
        assert load.wait(60) == 0
    lines = [json.loads(line) for line in output.splitlines() if line != b"ready"]
    seconds = [line for line in lines if line.get("step") == "load" and "bytes" in line]
    assert sum(line["bytes"][0] for line in seconds) == lines[-2]["nodes"][0]["bytes"] > 0
    [run] = sd.parse(sd.write("load.log", output))
    assert run["status"] == "ok"
    assert [each["metric"] for each in run["measurements"]] == ["storage.background"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "needs one of --dir, --job and --connect"),
        (["--dir=."], "--dir needs --size"),
        (["--dir=.", "--size=0"], "--size lies between"),
        (["--dir=.", "--size=3 s"], "--size"),
        (["--dir=.", "--size=1MiB", "--block=1000"], "--block lies between 4 KiB"),
        (["--dir=.", "--size=1MiB", "--threads=0"], "--threads is a whole number"),
        (["--dir=.", "--size=1MiB", "--load=kv"], "--load is write or read"),
        (["--job=absent"], "absent"),
        (["--job=two"], "a job of 2 nodes needs --serve"),
        (["--job=two", "--size=1MiB"], "--size goes with --dir"),
    ],
)
def test_bad_flags_are_refused(sd, flags, complaint):
    sd.write("two", json.dumps({"hosts": ["a", "b"], "storage": {"path": str(sd.folder)}}))
    assert complaint in sd("probe", "storage", *flags, status=2).stderr


def test_default_sizes_are_the_whole_clusters_when_nodes_are_left_out(sd):
    storage = {"path": str(sd.folder), "paths": ["write"]}
    sd.write("job.json", json.dumps({"hosts": ["a"], "nodes": 50000, "storage": storage}))
    needed = 50000 * 32 * 2**30 / 1e9
    said = sd("probe", "storage", "--raw", "--job=job.json").stdout
    assert float(said.split("test needs ")[1].split()[0]) == pytest.approx(needed, rel=1e-3)
