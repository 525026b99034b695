"""Writes the stream of a soak, as docs/telemetry.md has it. Times are seconds.

stream = Stream()
stream.begin()
stream.run(300)
stream.nodes["n2"].ports["mlx5_0/1"]["flaps"] += 1
stream.run(300)
stream.finish()
stream.text()
"""

import json

BEGAN = 1_800_000_000
GPU = {
    "clock": 1980, "memory_clock": 2619, "temperature": 64, "memory_temperature": 71,
    "power": 690, "throttle": 0, "busy": 100, "memory": 70210,
    "ecc_corrected": 0, "ecc_uncorrected": 0, "link_errors": 0,
}  # fmt: skip
PORT = {
    "up": 1, "rate": 400000, "sent": 0, "received": 0, "flaps": 0,
    "bit_errors": 0, "errors": 0, "waits": 0, "resent": 0,
}  # fmt: skip
HOST = {"memory": 90000, "load_memory": 4000000, "load_total": 8000000}
COLUMNS = {"g": list(GPU), "p": list(PORT), "h": list(HOST)}
SIZE = 1 << 32


class Node:
    """What its sampler prints next. None is a value that is not to be had."""

    def __init__(self, name, gpus, ports):
        self.name, self.boot_id, self.watch = name, f"boot-{name}", "both"
        self.gpus = {index: dict(GPU) for index in range(gpus)}
        self.uuids = {index: f"GPU-{name}-{index}" for index in range(gpus)}
        self.ports = {port: dict(PORT) for port in ports}
        self.host, self.saturated, self.is_silent = dict(HOST), [], False

    def introduction(self):
        yield {"shakedown": "telemetry", "version": 1, "host": self.name,
               "boot_id": self.boot_id, "columns": COLUMNS}  # fmt: skip
        yield {"telemetry": "watch", "xid": self.watch}
        for index in self.gpus:
            yield {"telemetry": "gpu", "part": index, "uuid": self.uuids[index],
                   "pci": f"0000:{index + 16:02x}:00.0"}  # fmt: skip
        for index, name in enumerate(self.ports):
            yield {"telemetry": "port", "part": index, "name": name,
                   "kind": "rdma" if "/" in name else "net",
                   "saturated": self.saturated}  # fmt: skip

    def rows(self, ms, with_ports):
        parts = [("g", *gpu) for gpu in self.gpus.items()] + [("h", 0, self.host)]
        if with_ports:
            parts += [("p", *port) for port in enumerate(self.ports.values())]
        for kind, index, values in [] if self.is_silent else parts:
            words = ("-" if v is None else str(v) for v in values.values())
            yield f"{kind} {ms} {index} {' '.join(words)}"


class Stream:
    """Samplers are the members from 0, and the load's follow them. Each interval has
    one piece, and one pass or step."""

    def __init__(self, nodes=3, gpus=2, ports=("mlx5_0/1",), **preface):
        names = [f"n{number + 1}" for number in range(nodes)]
        self.nodes = {name: Node(name, gpus, ports) for name in names}
        self.preface = {
            "soak": "first", "leg": 0, "load": "collective", "hosts": ",".join(names),
            "gpus": gpus, "ports": [{"nodes": ",".join(names), "names": list(ports)}],
            "duration": 600, "interval": 10, "port_interval": 10, "warmup": 30,
            "wait": 120, "planned": [], **preface,
        }  # fmt: skip
        self.now, self.pieces, self.lines = 0, [], []
        self.ranks, self.leader = max(gpus, 1), nodes
        self.network = "NET/IB/0/GDRDMA"
        self.is_stalled = False
        self.job = {}  # laid over the job file of the load `train`
        # Laid over each pass or step; and the work of a node's ranks in a step.
        self.progress, self.compute = {}, {}

    def at(self):
        return round((BEGAN + self.now) * 1e6)

    def ms(self):
        return round((self.now - self.leg_began) * 1000)

    def event(self, kind, **fields):
        self.lines.append(json.dumps({"stream": kind, "at": self.at(), **fields}))

    def member(self, who):
        return list(self.nodes).index(who) if isinstance(who, str) else who

    def say(self, who, *lines):
        """Output of a member, or of the sampler of a node."""
        if lines:
            self.lines.append(f"@{self.member(who)} {len(lines)}")
            self.lines += [x if isinstance(x, str) else json.dumps(x) for x in lines]

    def train(self, name, rank=0, **fields):
        return {"train": name, "rank": rank, "t": BEGAN + self.now, **fields}

    def flush(self):
        head = json.dumps({"shakedown": "stream", "version": 1, "at": self.at()})
        self.pieces.append("\n".join([head, *self.lines, ""]))
        self.lines = []

    def collective_opening(self):
        yield {"shakedown": "collective", "version": 1, "side": "leader",
               "hosts": list(self.nodes), "datatype": "float", "loop": 600,
               "sweeps": [{"op": "all_reduce", "sizes": [SIZE], "repeats": 1}]}  # fmt: skip
        for position, name in enumerate(self.nodes):
            first = position * self.ranks
            yield {"node": name, "ranks": self.ranks, "first_rank": first}
            for gpu in range(self.ranks):
                yield {"rank": first + gpu, "node": name, "gpu": gpu}
            route = f"{first}[0] -> 99[0] [send] via {self.network}"
            yield {"log": f"NCCL INFO Channel 00/0 : {route}", "node": name}

    def train_opening(self):
        job = {"hosts": list(self.nodes), "ranks_per_node": self.ranks,
               "python": ["python3"], "lives": [{}], **self.job}  # fmt: skip
        ranks = len(self.nodes) * self.ranks
        yield {"shakedown": "train", "version": 1, "t": BEGAN + self.now, "job": job}
        yield self.train("launch", life=1, plan=0, nodes=len(self.nodes), ranks=ranks)
        for rank in range(ranks):
            yield self.train("start", rank, ranks=ranks)
            yield self.train("ready", rank, accelerator="H100")

    def begin(self):
        self.preface["leg"] += 1
        self.leg_began, self.count, self.ended = self.now, 0, set()
        load = self.preface["load"]
        self.event("begin", case=f"leg-{self.preface['leg']}", preface=self.preface)
        for member, name in enumerate(self.nodes):
            self.event("start", member=member, node=name, tool="telemetry")
        for position, name in enumerate(self.nodes):
            tool = f"{load}-member" if position else load
            self.event("start", member=self.leader + position, node=name, tool=tool)
        for name, node in self.nodes.items():
            self.say(name, *node.introduction(), *node.rows(0, True), "ready")
        self.say(self.leader, *getattr(self, f"{load}_opening")())
        self.flush()

    def advance(self, seconds):
        self.count += 1
        if self.preface["load"] == "collective":
            yield {"pass": self.count, "t": self.ms(), "took": seconds * 1000,
                   "mean_us": 20000, "size": SIZE, "checked": 1000, "wrong": 0,
                   "last_rank": self.count % (len(self.nodes) * self.ranks),
                   "last_share": 30, **self.progress}  # fmt: skip
            return
        for rank in range(len(self.nodes) * self.ranks):
            share = self.compute.get(list(self.nodes)[rank // self.ranks], 0.8)
            fields = {"step": self.count, "seconds": seconds, "input": 0, "loss": 3.0,
                      "compute": share * seconds, "tokens": 500000}  # fmt: skip
            yield self.train("step", rank, **{**fields, **self.progress})

    def run(self, seconds):
        interval = self.preface["interval"]
        for _ in range(round(seconds / interval)):
            self.now += interval
            with_ports = self.ms() % round(self.preface["port_interval"] * 1000) == 0
            for name, node in self.nodes.items():
                self.say(name, *node.rows(self.ms(), with_ports))
            if not self.is_stalled:
                self.say(self.leader, *self.advance(interval))
            self.flush()

    def end(self, who, ending="exit", code=0, **fields):
        self.ended.add(self.member(who))
        self.event("end", member=self.member(who), ending=ending, code=code, **fields)

    def lose(self, name, **fields):
        for member in self.member(name), self.leader + self.member(name):
            self.end(member, "lost", **fields)

    def over(self, **fields):
        """Stop the members that are left."""
        for member in range(2 * self.leader):
            if member not in self.ended:
                self.end(member, stopped=True)
        self.event("over", **fields)
        self.flush()

    def fail(self, **fault):
        self.say(self.leader, {"fault": "died", **fault}, {"end": "done"})
        self.end(self.leader, code=1)

    def finish(self):
        if self.preface["load"] == "train":
            for rank in range(len(self.nodes) * self.ranks):
                position = rank // self.ranks
                leaves = self.train("exit", rank, position=position, code=0)
                self.say(self.leader, self.train("end", rank), leaves)
        self.say(self.leader, {"end": "done"})
        for member in range(self.leader, 2 * self.leader):
            self.end(member)
        self.over()

    def text(self):
        return "".join(self.pieces)
