"""An evidence folder with one made-up round of the stage `contention`, on the nodes a and b."""

import hashlib
import json

NODES = ["a", "b"]
SIZE = 1 << 30
START = 1_800_000_000
RUN = "contention/20270115T080000Z"
# How far each node's clock is ahead of the controller's.
AHEAD = {"a": 3, "b": -500}
FLOORS = [
    {"id": "fabric", "metric": "contention.collective_kept", "min": "70%"},
    {"id": "storage", "metric": "contention.storage_kept", "min": "40%"},
]


def first_line(probe, **more):
    return {"shakedown": probe, "version": 1, "time": "2027-01-15T08:00:00Z", **more}


def collective(at, gbyte_s, network="IB", seconds=10, wrong=0, stalls=0, nodes=NODES):
    """Five repeats, from the time `at`. With two ranks, busbw is size over time."""
    sweeps = [{"op": "all_reduce", "sizes": [SIZE], "repeats": 5}]
    lines = [first_line("collective", side="leader", hosts=nodes, datatype="float", sweeps=sweeps)]
    for rank, node in enumerate(nodes):
        channel = f"Channel 00/0 : {rank}[0] -> {1 - rank}[0] [send] via NET/{network}/0"
        lines += [
            {"node": node, "ranks": 1, "first_rank": rank, "boot_id": node, "settings": {}},
            {"rank": rank, "node": node, "pid": 1, "gpu": 0, "uuid": node},
            {"log": f"{node}:1:1 [0] NCCL INFO Using network {network}", "node": node},
            {"log": f"{node}:1:1 [0] NCCL INFO {channel}", "node": node},
        ]
    mean = SIZE / gbyte_s / 1e3
    for row in range(10):
        began = (START + AHEAD["a"] + at + row * seconds / 10) * 1e6
        times = [mean] * 9 + [mean * (3 if row < stalls else 1)]
        lines.append(
            {"op": "all_reduce", "repeat": row // 2 + 1, "asked": SIZE, "size": SIZE}
            | {"buffers": "in-place" if row % 2 else "out-of-place", "mean_us": mean}
            | {"iterations_us": times, "checked": SIZE, "wrong": wrong}
            | {"from_us": began, "until_us": began + seconds * 1e5}
        )
    labels = [f"hosts={','.join(nodes)}"]
    return {"node": "a", "tool": "collective", "lines": [*lines, {"end": "x"}], "labels": labels}


def load(node, at, gbytes, path="write", access="direct", problem=None):
    """`gbytes` is what it moved in each second, from the time `at`."""
    began, step = START + AHEAD[node] + at, {"path": path, "step": "load"}
    lines = [first_line("storage", hosts=[node], protocol="posix", paths=[path], load=True)]
    for second, moved in enumerate(gbytes):
        count = {"second": second, "bytes": [int(moved * 1e9)]}
        lines.append({"storage": "second", "t": began + second, **step, **count})
    if problem:
        lines.append({"storage": "problem", "kind": problem, "text": "oh", "position": 0})
    else:
        answer = {"bytes": sum(gbytes) * 1e9, "seconds": len(gbytes), "position": 0}
        lines.append(
            {"storage": "step", "t": began, **step, "seconds": len(gbytes), "nodes": [answer]}
            | {"work": {"threads": 1, "access": access}}
        )
    return {"node": node, "tool": "storage", "lines": [*lines, {"end": "done"}]}


def burn(node, at, products, wrong=0, second_gpu=None):
    """`products` is what GPU 0 did in each second, from the time `at`."""
    began = (START + AHEAD[node] + at) * 10**6
    lines = [first_line("gpu-burn", datatype="bf16", checked=True), {"gpus": 1 + bool(second_gpu)}]
    for second, done in enumerate(products):
        since = began + second * 10**6
        lines.append({"gpu": 0, "done": done, "from_us": since, "until_us": since + 10**6})
    total = {"products": sum(products), "elapsed_us": len(products) * 10**6, "wrong": wrong}
    lines += [{"gpu": 0, "size": 8192, "depth": 16384, **total}]
    lines += [{"gpu": 1, **second_gpu}] if second_gpu else []
    return {"node": node, "tool": "shakedown-burn", "lines": [*lines, {"end": "gpu-burn"}]}


def watches(at, **gbyte_s):
    def looks(node):
        for second in range(11):
            counts = {port: second * rate * 1e9 for port, rate in gbyte_s.items()}
            yield {"t": START + AHEAD[node] + at + second, "bytes": counts}

    return [
        {"node": node, "tool": "traffic"}
        | {"lines": [first_line("traffic"), *looks(node), {"end": "traffic"}]}
        for node in NODES
    ]


def beside(a=None, b=None, job=None):
    """The members of the run under load. Each load has the storage to itself at both ends."""
    rates = [4, 4, *[2] * 10, 4, 4]
    return [
        a or load("a", 38, rates),
        b or load("b", 38, rates),
        *watches(40, ib0=120, eth0=2),
        job or collective(40, 60),
    ]


def usual_round():
    return {
        "before": [*watches(0, ib0=160, eth0=0), collective(0, 80)],
        "alone": [*(load(node, 19, [4] * 12) for node in NODES), *watches(20, ib0=0, eth0=4)],
        "together": beside(),
        "after": [*watches(60, ib0=152, eth0=0), collective(60, 76)],
    }


def digest(data):
    return hashlib.sha256(data).hexdigest()


class Journal:
    def __init__(self, folder):
        self.folder = folder
        self.lines = (folder / "journal.jsonl").read_bytes().splitlines()

    def add(self, kind, /, **fields):
        head = {"seq": len(self.lines) + 1, "previous": digest(self.lines[-1])}
        entry = {**head, "time": "2027-01-15T08:00:00Z", "type": kind, **fields}
        self.lines.append(json.dumps(entry).encode())
        return head["seq"]

    def output(self, name, member, labels):
        data = "".join(json.dumps(line) + "\n" for line in member["lines"]).encode()
        file = f"{RUN}/raw/{name}.log"
        (self.folder / file).write_bytes(data)
        return (
            {"node": member["node"], "tool": member["tool"], "code": 0}
            | {"ending": member.get("ending", "exit"), "labels": member.get("labels", []) + labels}
            | {"file": file, "offset": 0, "length": len(data), "line": 0, "sha256": digest(data)}
        )

    def attempt(self, job, members, name):
        nodes = sorted({member["node"] for member in members})
        number = self.add("attempt-start", run=RUN, case=job, nodes=nodes, commands=[])
        name = name if job in ("alone", "together") else "none"
        labels = ["experiment=contention", "spans=all", f"job={job}", f"load={name}"]
        outputs = [self.output(f"{number}-{i}", each, labels) for i, each in enumerate(members)]
        self.add("attempt-end", attempt=number, outputs=outputs)

    def save(self):
        (self.folder / "journal.jsonl").write_bytes(b"\n".join(self.lines) + b"\n")
        head = {"version": 1, "entries": len(self.lines), "sha256": digest(self.lines[-1])}
        (self.folder / "journal.head").write_text(json.dumps(head))


def small_files():
    """The output of the stage `storage`, which comes first."""
    head = {"shakedown": "storage", "version": 1, "time": "2027-01-15T07:00:00Z", "hosts": NODES}
    answers = [{"position": i, "objects": 20000, "seconds": 1} for i in range(len(NODES))]
    steps = [
        {"storage": "step", "path": "metadata", "step": name, "seconds": 1, "nodes": answers}
        | {"work": {"shelf": shelf, "files": 20000, "file_bytes": 4096, "threads": 16}}
        for shelf in ("shared", "private")
        for name in ("create", "stat", "read", "delete")
    ]
    lines = [head | {"root": "/fs", "paths": ["metadata"]}, *steps, {"end": "done"}]
    return "".join(json.dumps(line) + "\n" for line in lines)


def judged(sd, gates=FLOORS, section=None, trip_s=0.002, repair_after=None, again=False, **changes):
    """The verdict on the usual round, with some of its jobs changed; None leaves one out."""
    section = {"loads": ["checkpoint"], "size": "1 GiB", "duration": "10 s", **(section or {})}
    terms = {"version": 1, "cluster": {"nodes": NODES, "gpus_per_node": 1}, "gates": gates}
    terms |= {"storage": {"path": "/fs", "paths": ["metadata"]}, "contention": section}
    earlier = sd.write("storage.log", small_files())
    sd("import", "--contract", sd.write("c.yaml", json.dumps(terms)), "--out", "ev", earlier)

    journal = Journal(sd.folder / "ev")
    (journal.folder / RUN / "raw").mkdir(parents=True)
    (journal.folder / RUN / "manifest.json").write_bytes(b"{}")
    agents = {
        node: {"clock_offset_us": AHEAD[node] * 10**6, "round_trip_us": trip_s * 1e6}
        for node in NODES
    }
    start = {"run": RUN, "stage": "contention", "origin": "measured", "reference": False}
    journal.add("run-start", **start, details={"agents": agents})
    for job, members in (usual_round() | changes).items():
        if members:
            journal.attempt(job, members, section["loads"][0])
        if job == repair_after:
            journal.add("note", kind="repair", stage="contention", nodes=["b"], text="A cable")
    for job, members in usual_round().items() if again else []:
        journal.attempt(job, members, section["loads"][0])
    journal.add("run-end", run=RUN, manifest=digest(b"{}"), abandoned=False)
    journal.save()
    return sd.judge("ev")
