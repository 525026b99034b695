"""Seeds for the launchers, the samplers, a drill's commands, and the orders to children."""

import json

from conversations import RANK_OUTPUT, parts, say, script

NOW = 1798761600  # as in guards.c


def well(*lines):
    return "\n".join(
        ["0", *(each if isinstance(each, str) else json.dumps(each) for each in lines)]
    )


def allocation():
    def nodes(third):
        gpus = "gpu:h100:8(S:0,1),nic:4"
        rows = [f"n1|main|idle|{gpus}|none", "n1|all|idle|gpu:8|none", "n2|main|mixed|gpu:4|"]
        return "sinfo", well(*rows, f"n3|main|{third}|gpu:8|bad | cable")

    own = [nodes("idle"), nodes("down*"), ("--user", well("5 Resources")), ("scancel", "0")]
    details = ["JobId=7", "  Nodes=n1 CPU_IDs=0-7 GRES=gpu:h100:8(IDX:0-7)", " Nodes=n2 GRES=gpu:4"]
    joined = [nodes("drained"), ("%T %N", well("RUNNING n[1-2]")), ("scontrol", well(*details))]
    return [
        parts("partition=main", ("salloc", well("salloc: Granted", "@sd-job 7")), *own),
        parts("gpus=4", ("salloc", "1\nsalloc: error: Invalid account"), *own),
        parts("job=", *joined, ("tres-per-job", well("gres/gpu:12"))),
    ]


def pods():
    def pod(number, phase="Pending", state=None, node=None, **status):
        about = {"name": f"sd-{NOW * 1000 & 0xFFFFFF:06x}-{number}", "namespace": "d"}
        spec = {"nodeName": node or f"n{number + 1}", "containers": [{"name": "c"}]}
        status |= {"containerStatuses": [{"name": "c", "state": state}]} if state else {}
        return {"metadata": about, "spec": spec, "status": status | {"phase": phase}}

    def listed(*items):
        return well({"items": items})

    running = pod(0, "Running", {"running": {}})
    setup = [{"name": "i", "state": {"terminated": {"exitCode": 3, "reason": "Error"}}}]
    waits = {"waiting": {"reason": "ContainerCreating"}}
    full = [{"type": "PodScheduled", "reason": "Unschedulable", "message": "no GPU"}]
    unplaced = pod(2, conditions=full) | {"spec": {}}
    starting = [running, pod(1, state=waits), pod(2, state=waits, initContainerStatuses=setup)]
    event = {"involvedObject": starting[1]["metadata"], "message": "no volume"}
    event["lastTimestamp"] = "2027-01-01T00:00:00Z"
    terms = {"nodeSelectorTerms": [{"matchExpressions": []}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    template = {"kind": "Pod", "metadata": {"labels": {"a": "b"}, "namespace": "d"}}
    template["spec"] = {"containers": [{"name": "c", "args": ["x"]}], "affinity": affinity}
    own = [("--dry-run", well(template)), ("create", "1\nquota"), ("delete", "0")]
    own += [("get pods", listed(*each)) for each in ([running], [], [unplaced], starting)]
    twin = pod(3, "Running", {"running": {}}, "n2")
    borrowed = [running, twin, twin, pod(2, "Failed", reason="Evicted"), unplaced]
    return [
        parts("pod-template=input", *own, ("get events", listed(event))),
        parts("pods=a=b", ("current-context", well("site")), ("get pods", listed(*borrowed))),
    ]


def amdgpu():
    files = {"vendor": "0x1002", "device": "0x74a1", "class": "0x120000", "unique_id": "ab12"}
    files |= {"gpu_busy_percent": 99, "mem_info_vram_used": 1 << 30, "pcie_replay_count": 0}
    files |= {"ras/umc_err_count": "ue: 0\nce: 2\nde: 1", "ras/gfx_err_count": "ue: 1\nce: 0"}
    sensors = {"freq1": 2100 * 10**6, "temp2": 45000, "temp3": 40000, "power1": 700 * 10**6}
    files |= {f"hwmon/hwmon0/{name}_input": value for name, value in sensors.items()}
    named = [(f"sys/bus/pci/devices/0000:05:00.0/{name}", text) for name, text in files.items()]
    node = "vendor_id 4098\nlocation_id 1280\ndomain 0\n"
    return [parts("", ("sys/class/kfd/kfd/topology/nodes/1/properties", node), *named)]


KMSG = """\
5,0,0,-;Linux version 6.8.0
4,1,5000000,-;NVRM: Xid (PCI:0000:19:00): 79, pid=7, name=a, GPU has fallen off the bus.
 SUBSYSTEM=pci
3,2,6000000,-;nvidia-nvswitch0: SXid (PCI:0000:86:00.0): 20034, Fatal, Link 30 LTSSM Fault Up
3,3,7000000,-;amdgpu 0000:05:00.0: amdgpu: GPU reset begin!
"""
KMSG += "6,4,8000000,-;mlx5_core 0000:1a:00.0 eth0: Link down\n" * 11 + "4,5,9000000,-;EDAC MC0\n"


def perftest_help():
    flags = ["      --use_cuda=<cuda device id> Use CUDA", "\t--ipv6-addr  not with --use_rocm"]
    version = ("--version", well("Version: 6.22"))
    return [
        parts("", version, ("--help", well("Usage:", *flags))),
        parts("", version, ("--help", "127\nlibmlx5.so.1: cannot open\nmore")),
    ]


def drill():
    def event(name, **more):
        return {"train": name, "rank": 0, "t": NOW} | more

    def request(index):
        times = {"index": index, "due": index * 900000, "first": 90, "last": 900, "chunks": 9}
        return {"inference": "request", "ended": "finish", "status": 200, "lag": 0} | times

    def look(second):
        page = f'vllm:request_success_total{{model_name="m"}} {second}\n'
        return {"inference": "server", "t": second * 10**6, "source": "a", "text": page}

    common = [("in_service", well("\ufeffn[1-2]", "\x1b[1mn3")), ("change", well("port down"))]
    samples = [f"{NOW - 9},up", f"{NOW - 4}000 1", "2027-01-01T01:00:30.5+01:00 down"]
    checks = [("confirm", "1"), ("confirm", "1"), ("confirm", "0"), ("alarm", "1\nnot firing")]
    checks += [("counters", well("link_downed: 1")), ("monitor", well(*samples))]
    step = event("step", step=2, seconds=1, loss=9.5, tokens=8)
    start = [event("start", host="n1"), event("commit", step=1, path="/a/1")]
    job = well(*start, *[step] * 9, event("fault", text="no peer"))
    restart = well(*start, event("restore", step=1), step, "...")
    events = [("job", job), ("restart", restart), ("load", well("busy", "..."))]
    plan = {"shakedown": "inference", "plan": {"model": "m", "timeout": 10**6}}
    traffic = [{"inference": "start", "epoch": NOW * 10**6}, look(1), look(2)]
    traffic += [*map(request, (1, 0, 2, 3, 4)), look(30), {"latest": 30 * 10**6}, "..."]
    return [
        parts("checks", *common, *checks),
        parts("events", *common, *events),
        parts("patterns", *common, ("job", well("starting", "\x1b[0mstep 1\rstep 2", "..."))),
        parts("service", *common, ("client", well(plan, *traffic))),
    ]


def rank(ranks=2, **changes):
    ops = ["all_reduce", "all_gather", "alltoall", "sendrecv", "reduce"]
    plan = {"warmup": 1, "iterations": 2, "checks": 1}
    plan["corrupt"] = {"rank": 1, "where": "input", "at": 3}
    plan["sweeps"] = [{"op": op, "sizes": [8, 1024], "repeats": 1} for op in ops]
    go = say(0, go=plan | changes, bytes=1024, id="00" * 128)
    return script(say(0, first_rank=1, all_ranks=ranks), go, say(0, sweep=True), say(0, bye=True))


def keeper(**changes):
    launch = {"argv": ["train"], "ranks_per_node": 2, "ranks": 4, "nodes": 2, "address": "n1"}
    launch |= {"beat": 1, "fold": 4, "alone": 2, "share": 2000, "share_seconds": 1, "is_ours": True}
    orders = [say(0, do="arm", step=9, steps=1, node=True), say(0, do="roll"), say(0, do="disarm")]
    orders += [say(0, do="stop", grace=0.5, due=True), say(0, do="arm"), say(0, do="shoot")]
    return script(say(0, **launch | changes), *orders, RANK_OUTPUT.replace('"rank": 1, ', ""))


def crew(*ops, **changes):
    job = {"hosts": ["n1", "n2"], "gpus": 8, "storage": {"path": "/a"}}
    work = {"shelf": "data", "files": 4, "file_bytes": 8192, "threads": 2, "shift": 1}
    work |= {"block": 4096, "access": "direct", "duration": 1.5, "sampled": True, "read_share": 0.5}
    steps = [say(0, work=work | changes | {"op": op}) + '$N{"go": true}' for op in ops]
    return script(say(0, job=job, home="/a/b"), *steps, say(0, stop=True), say(0, bye=True))


def nonsense():
    """Orders that each once ended a child with a fault, and what it now says."""

    def sweep(op="reduce", sizes=(8,), repeats=1):
        return [{"op": op, "sizes": sizes, "repeats": repeats}]

    plans = [{"ranks": 0}, {"iterations": -1}, {"warmup": -9}, {"checks": 0}, {"loop": 1e19}]
    plans += [{"sweeps": sweep(op="x")}, {"sweeps": sweep(sizes=[1024, 8])}]
    plans += [{"sweeps": sweep(sizes=[-8])}, {"sweeps": sweep(sizes=[], repeats=2**62)}]
    plans += [{"sweeps": [], "loop": 1}]
    steps = [
        crew("kv"),
        crew("read", file_bytes=1 - 2**63),
        crew("kv", block=8192, files=2**63 - 1),
    ]
    refused = "the leader's order makes no sense"
    return [
        *(("rank", rank(**each), refused) for each in plans),
        *(("crew", each, refused) for each in steps),
        ("rank", rank(ranks=2**31 - 1, sweeps=sweep(op="sendrecv")), '"reached": 5'),
        ("crew", crew("write", duration=1e19, shift=2**31 - 1), '"bytes": 8192'),
        ("keeper", keeper(argv=[]), "the order names no command"),
        ("keeper", keeper(ranks_per_node=2**63 - 1, ranks=-(2**63)), '"rank": 257'),
    ]


def make():
    loop = rank(loop=5, sweeps=[{"op": "reduce_scatter", "sizes": [1024], "repeats": 1}])
    return {each.__name__: each() for each in (allocation, pods, amdgpu, perftest_help, drill)} | {
        "kmsg": [KMSG],
        "rank": [rank(), loop],
        "keeper": [keeper()],
        "crew": [
            crew("survey", "folders", "write"),
            crew("read", "stat", "kv", "delete", block=8192),
        ],
    }
