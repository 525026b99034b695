"""An evidence folder, and the contracts that the folder tests judge it by."""

import json

from logs import nccl_log

HEAD = 'version: 1\nname: pod\nscope: partial\ncluster: {nodes: "gpu[001-004]"}\n'
ALLREDUCE = """\
  - {id: allreduce, metric: collective.busbw, stage: pairs, min: 440 GB/s, transport: rdma,
     where: {op: all_reduce, ranks: 16, size: 4 GiB}}
"""
RAILS = "  - {id: rails, metric: rdma.bandwidth, stage: rdma, min: 380 Gb/s}\n"
STORAGE = "  - {id: write, metric: storage.write, stage: storage, min: 5 GB/s, each: node}\n"
BURN_IN = "prerequisites:\n  - {id: burn-in, statement: 72 hours without a fault}\n"
NODES = ("gpu001", "gpu002", "gpu003", "gpu004")


def contract(*gates, more=""):
    return HEAD + "gates:\n" + "".join(gates or [ALLREDUCE]) + more


def gate_with(gate, keys):
    return gate.replace("{id:", "{" + keys + ", id:")


def waivers(gate, expires="2099-01-01"):
    return f"waivers:\n  - {{gate: {gate}, owner: o, impact: i, remedy: r, expires: {expires}}}\n"


def writes(rate=6.0, nodes=NODES):
    rows = "".join(f"storage.write,{rate},GB/s,{node}\n" for node in nodes)
    return "metric,value,unit,node\n" + rows


def rail(rate, number):
    return f"metric,value,unit,node,peer,rail\nrdma.bandwidth,{rate},Gb/s,gpu001,gpu002,{number}\n"


def reasons(verdict, gate):
    return " ".join(entry["reason"] for entry in verdict["gate"][gate]["reasons"])


class Folder:
    """The folder `ev`, which its first import creates."""

    def __init__(self, sd, terms=None):
        self.sd = sd
        self.path = sd.folder / "ev"
        self.imports = 0
        sd.write("pod.yaml", terms or contract())

    def add(self, content, *options, name=None, status=0, env=None):
        """Import one file. Returns the folder of the new run."""
        self.imports += 1
        data = content.encode() if isinstance(content, str) else content
        name = self.sd.write(name or f"in{self.imports}.log", data)
        first = () if self.path.exists() else ("--contract", "pod.yaml")
        result = self.sd("import", "ev", "--json", *first, *options, name, status=status, env=env)
        return self.path / json.loads(result.stdout)["run"] if status == 0 else result

    def run(self, busbw=480.0, **options):
        """Import a collective that no earlier import repeats."""
        return self.add(nccl_log(busbw, pid=1000 * (self.imports + 5), **options))

    def note(self, *args, status=0):
        return self.sd("note", "ev", *args, status=status)

    def repair(self, *options):
        self.note("--repair", *options, "replaced a part")

    def amend(self, terms, reason="agreed by both sides"):
        self.note("--amend", self.sd.write("next.yaml", terms), "--as", "buyer", reason)

    def attest(self, gate, *options, status=0):
        args = ("--gate", gate, "--as", "provider", *options, "I checked it")
        return self.sd("attest", "ev", *args, status=status)

    def judge(self, *options):
        return self.sd.judge("ev", *options)

    def verdict(self, *options):
        return self.judge(*options)["verdict"]

    def files(self):
        paths = sorted(path for path in self.path.rglob("*") if path.is_file())
        return {str(path.relative_to(self.path)): path.read_bytes() for path in paths}
