"""Seeds in which others speak: scripts for peers.h, and the parts of answers.h."""

import json
import struct

SECRET = "0" * 32
MEETING = ["member", f"0?{SECRET}", f"0+{SECRET}"]


def say(peer, **message):
    return f"{peer} " + json.dumps(message).replace('"$T"', "$T")


def join(peer, position, **more):
    return [f"{peer}+{SECRET}", say(peer, position=position, version=1, **more)]


def parts(first, *named):
    return first + "".join(f"\n@@ {name}\n{text}" for name, text in named)


def script(*lines, job=None):
    return parts("\n".join(lines), *([("job", json.dumps(job))] if job else []))


def row(rank, number, **more):
    times = {"rank_us": [9.5], "iterations_us": [9, 10], "came_us": [1, 2 + rank]}
    what = {"op": "all_reduce", "asked": 1048576, "size": 1048576, "buffers": "out-of-place"}
    ranks = {"ranks": [rank], "last_ranks": [rank, rank], "checked": 4, "wrong": 0, "wrongs": []}
    return {"row": number, "repeat": 1, "began_us": 1798761600000000} | times | what | ranks | more


def survey(name):
    gpus = [{"gpu": 0, "uuid": f"GPU-{name}", "pci": "0000:19:00.0"}]
    return {"hostname": name, "boot_id": name, "library": "nccl", "gpus": gpus}


def collective():
    ready = [{"pid": 7, "free_bytes": 80 << 30, "id": "00"}]
    start = ["leader", say(0, position=0, version=1, ranks=0), *join(1, 1, ranks=1)]
    start += [say(n, reached=1, survey=survey(f"n{n + 1}")) for n in (0, 1)]
    start += [say(n, reached=step, ready=ready) for step in (2, 3, 4) for n in (0, 1)]
    start += [say(n, **row(n, 0, ends_sweep=True)) for n in (0, 1)]
    loop = [say(n, **row(n, 1, passes=2, **{"pass": 1})) for n in (0, 1)]
    loop += [say(1, logs=[{"log": "NCCL INFO Using network IB", "node": "n2", "count": 1}])]
    state = {"calls": 3, "completed": 2, "activity": 1, "still_ms": 900, "op": "reduce", "size": 8}

    def roll(**more):
        ports = [{"port": "mlx5_0/1", "node": "n2", "sent": 5}]
        return ["0?roll", say(0, roll=[state]), say(1, roll=[state | more], ports=ports)]

    member = [*MEETING, say(0, name="n2", wait_ms=1000), say(1, survey=survey("n2"))]
    member += [say(0, launch=2, first_rank=1, all_ranks=3, shares_gpus=True, one_machine=True)]
    member += [say(n, reached=2, **ready[0]) for n in (2, 3)] + [say(0, go={}, bytes=8)]
    member += [say(n, **row(n - 1, 0, ends_sweep=True)) for n in (2, 3)]
    member += [say(3, error="it failed", own=True), say(0, roll=True), say(0, bye=True, whole=True)]
    return [
        script(*start, *loop, say(0, reached=5), say(1, reached=5), *roll()),
        script(*start, say(1, trouble="error"), "0~60", *roll(error="it failed", own=True)),
        script(*start, *roll(calls=2, activity=3, unpolled_ms=900)),
        script(*member),
    ]


def storage():
    room = {"bypass": "direct", "total_bytes": 10**12, "free_bytes": 10**11, "free_objects": 10**6}

    def job(steps, only, wrong=0, **section):
        lines = ["leader", *join(1, 1), *join(2, 2), say(3, folder="/a/shakedown-storage-0")]
        for step in range(steps):
            done = room if step in (0, 4) or "write" in section else {}
            work = {"bytes": 1 << 20, "objects": 2, "wrong": wrong}
            lines += [say(n, set=True) for n in range(3)] + [say(step % 3, second=1 << 20)]
            lines += [say(n, done=done | work | {"seconds": 1 + n // 2}) for n in range(3)]
        hosts = ["n1", "n2", "n3"]
        whole = {"hosts": hosts, "gpus": 8, "only": only, "storage": {"path": "/a"} | section}
        return script(*lines, say(1, problem="io", text="it failed"), job=whole)

    small = {"size": "1 GiB", "threads": 2}
    return [
        job(18, "write", write=small | {"fill": "95%"}),
        job(14, "read", read=small | {"file": "64 MiB", "warm": "1 s"}),
        job(6, "write", wrong=1, write=small),
        job(4, "metadata", metadata={"files": 10}),
        job(6, "kv", kv={"objects": 4, "concurrency": 2}),
        script(*MEETING[:1], f"1?{SECRET}", f"1+{SECRET}", say(0, set=True), say(1, bye=True)),
    ]


def train():
    nodes = (0, 2)  # the steward is started between them
    pongs = [say(n, pong="$T", steady="$T", wall=1798761600) for _ in range(9) for n in nodes]

    def event(node, name, **more):
        return say(node, train=name, t="$T", rank=node // 2, **more)

    start = ["leader", say(0, position=0, version=1, host="n1")]
    start += [*join(2, 1, host="n2", address="127.0.0.2"), *pongs, say(1, folder="/a/job")]
    start += ["0?survey", *(say(n, done=1, gpus=1) for n in nodes), *pongs, "0?launch"]
    start += [event(0, "step", step=1, seconds=1, loss=9.5, tokens=8), say(2, moved=True)]
    start += [event(0, "commit", step=1, path="/a/job/1"), event(2, "profile", file="/a/job/t")]
    killed = [event(2, "kill"), event(2, "exit", signal=9), event(0, "fault", text="no peer")]
    killed += [event(0, "exit", code=1), *(say(n, done=2) for n in nodes)]
    killed += ["0?tear", say(0, done=3, file="/a/job/1/f"), *pongs, "0?launch"]
    killed += [event(0, "exit", code=0), say(0, done=4), "2?traces"]
    killed += [event(2, "trace", step=1, span_us=9, busy_us=8), say(2, done=5)]
    silent = [
        "0~90",
        "0?roll",
        *(say(n, done=3, halted=[{"rank": 0, "state": "D"}]) for n in nodes),
    ]
    lives = [{"kill": {"commits": 1, "steps": 1}}, {"nodes": 1, "tear": True}]
    job = {"hosts": ["n1", "n2"], "python": ["python3"], "storage": "/a", "wait": 2, "lives": lives}
    member = [*MEETING, say(0, ping=1.5), say(0, do="survey", id=1), say(1, done=1, gpus=2)]
    member += [say(0, do="launch", id=2, ranks_per_node=2, beat=1), event(2, "step", step=1)]
    member += [say(0, do="roll", id=3), say(2, present=True, state="D"), say(3, present=True)]
    member += [event(3, "kill", whole_node=True), say(0, do="stop", rank=2), say(0, do="bye")]
    return [script(*start, *killed, job=job), script(*start, *silent, job=job), script(*member)]


def inference():
    request = {"inference": "request", "index": 0, "client": 0, "due": 0, "lag": 200}
    request |= {"tenant": "a", "input": 9, "output": 9, "ended": "finish", "status": 200}
    request |= {"first": 90, "last": 900, "chunks": 9, "finish": "length", "output_tokens": 9}
    lines = ["leader", *join(0, 0), *join(1, 1), say(0, ping=True), say(0, set=50), say(1, set=9)]
    lines += ["0?warm", say(0, **request, warmup=True), say(0, ended=0), "0?start"]
    lines += [say(0, **request), say(1, **request | {"index": 1, "client": 1, "earlier": [{}]})]
    lines += [say(1, inference="tick", t=1000000, client=1, open=1, gaps=[[11500, 8]])]
    section = {"url": "http://127.0.0.1:1/v1", "model": "m", "requests": 2, "rate": "1 requests/s"}
    section |= {"mix": [{"input": 9, "output": 9}], "server": {"log": "true"}}
    job = {"section": section, "clients": ["n1", "n2"], "speed": 1}
    return [
        script(*lines, say(0, ended=0), say(1, ended=0), job=job),
        script(*lines, say(1, problem="it failed"), job=job | {"job": "drill"}),
    ]


FIO_JOB = {"hosts": ["n1", "n2"], "path": ".", "steps": [{"name": "write", "arguments": ["-"]}]}


def fio():
    return [
        script("leader", *join(0, 0), say(0, began_ms=1, ended_ms=2, out="{}", err="")),
        script(*MEETING, say(0, folder=".", arguments=["-"], deadline_ms=1000)),
    ]


def tcp():
    client = [f"m1,{SECRET * 2},127.0.0.1,::1", *MEETING[1:], *["0+p"] * 5, "0?s", "0+s", "0~3"]
    return [
        script(*client, "0=" + struct.pack("!QQ", 10**9, 10**6).hex()),
        script("leader", "0+" + "1" * 32, f"1+{SECRET}", "1+pps", f"1={5:016x}", "1+data", "1~9"),
    ]


def verbs():
    test = "bandwidth, 8 B, 1 QP, host memory, infiniband by GID, version 1"
    end = {"test": test, "lid": 1, "gid": "fe80::1", "mtu": 5, "pairs": [7], "psn": 1, "key": 3}
    return [script("0#" + json.dumps(end), '0#{"wrong": 0}', '0#{"failed": "the path is dead"}')]


def netlink():
    def attribute(kind, value):
        return struct.pack("HH", 4 + len(value), kind) + value + b"\0" * (-len(value) % 4)

    def dump(peer, kind, body):
        done = struct.pack("IHHIIi", 20, 3, 0, 0, 0, 0)
        return (
            f"{peer}=" + (struct.pack("IHHII", 16 + len(body), kind, 0, 0, 0) + body + done).hex()
        )

    link = struct.pack("HHiII", 0, 1, 2, 0x10040, 0) + attribute(3, b"eth0\0")
    link += attribute(23, struct.pack("24Q", *range(24))) + attribute(35, struct.pack("I", 2))
    link += attribute(18, attribute(1, b"ipoib\0"))
    route = struct.pack("8BI", 2, 24, 0, 0, 254, 0, 0, 1, 0) + attribute(4, struct.pack("I", 2))
    queue = struct.pack("IiIII", 0, 2, 0, 0, 0) + attribute(1, b"tbf\0") + attribute(3, b"\1" * 40)
    return [script(dump(0, 16, link), dump(1, 24, route), dump(2, 36, queue))]


def sysfs():
    counts = "counters/port_xmit_data counters/symbol_error counters/link_downed carrier_changes "
    counts += "statistics/rx_errors statistics/rx_crc_errors statistics/tx_errors speed"
    named = [("state", "4: ACTIVE"), ("rate", "400 Gb/sec (4X NDR)"), ("carrier", "0")]
    return [parts("", *named, *((name, "5") for name in counts.split()))]


def s3():
    def xml(root, status=200, **fields):
        inner = "".join(f"<{name}>{text}</{name}>" for name, text in fields.items())
        return f"{status}\nETag: x\n\n<{root}>{inner}</{root}>"

    key = "<Key>shakedown-storage-0/a</Key>"
    marker = {"Contents": key.replace("/a", "/a.uploading"), "IsTruncated": "true"}
    upload = {"Upload": key + "<UploadId>u</UploadId>", "IsTruncated": "true"}
    common = [
        ("continuation-token", xml("ListBucketResult", Contents=key.replace("/a", "/b"))),
        ("start-after", xml("ListBucketResult", IsTruncated="true", NextContinuationToken="t")),
        ("list-type", xml("ListBucketResult", **marker)),
        ("&uploads=", xml("ListMultipartUploadsResult", **upload)),
        ("?uploads=", xml("InitiateMultipartUploadResult", UploadId="u&amp;1")),
        ("PUT", xml("Error", 503, Code="SlowDown", Message="made-up-secret")),
        ("PUT", '200\nETag: "e<"\n\n'),
        ("HEAD", "200\nContent-Length: 8\n\n"),
        ("GET", xml("Error", 404, Code="NoSuchKey")),
        ("GET", "206\nETag: x\n\nbcdefg"),
    ]
    well = [("?delete=", xml("DeleteResult")), ("POST", xml("CompleteMultipartUploadResult"))]
    badly = [
        ("?delete=", xml("DeleteResult", Error=key)),
        ("POST", xml("Error", 404, Code="NoSuchUpload")),
    ]
    return [parts("", *common, *end, ("DELETE", "204")) for end in (well, badly)]


MARKS = ["@sd start 1798761600.5 n1", "@sd out 1798761601 n1 a b", "x", "@sd done 1798761602 n1 0"]


def slurm():
    jobs = "0\n7|sd-a|{}|n[1-2]|100|low|main|1798761600|1798761601|{}"
    states = [("PENDING", "QOSMaxJobs"), ("RUNNING", "None"), ("COMPLETED", "None")]
    answers = [("--states=all", jobs.format(*state)) for state in states]
    answers += [
        ("--format=%i|%T|%N", "0\n5|RUNNING|n[2-3]"),
        ("--format=%N|%T", "0\nn1|idle\nn2|allocated"),
        ("--format=%N|%c", "0\nn1|96\nn2|64+"),
        ("--format=%N ", "0\nn1\nn2\nn3"),
        ("topology", "0\nBlockName=b1 BlockIndex=0 Nodes=n[1-2] BlockSize=2"),
        ("sshare", "0\n team|0.500000"),
        ("sbatch", "0\n7;cluster"),
        ("scancel", "0"),
    ]
    return [parts("\n".join(MARKS) + "\n", *answers)]


def kubernetes():
    time = "2027-01-01T00:00:00.5+01:00"

    def pods(phase, **state):
        labels = {"shakedown/role": "a"}
        about = {"name": "p", "namespace": "d", "uid": "u", "labels": labels}
        containers = [{"resources": {"limits": {"nvidia.com/gpu": "8"}}}]
        spec = {"nodeName": "n1", "priority": 5, "priorityClassName": "c", "containers": containers}
        status = {"phase": phase, "containerStatuses": [{"name": "member", "state": state}]}
        status["conditions"] = [{"type": "PodScheduled", "lastTransitionTime": time}]
        return {"items": [{"metadata": about, "spec": spec, "status": status}]}

    event = {"involvedObject": {"uid": "u"}, "lastTimestamp": time}
    queue = {"fairSharing": {"weightedShare": 2}, "reservingWorkloads": 0}
    objects = [
        ("--all-namespaces", pods("Running", running={})),
        ("get pods", pods("Pending", waiting={"message": "pulling"})),
        ("get pods", pods("Running", running={})),
        ("get pods", pods("Succeeded", terminated={"message": "done"})),
        ("get events", {"items": [event | {"reason": "Pulling"}, event | {"reason": "Pulled"}]}),
        ("localqueues", {"spec": {"clusterQueue": "q"}}),
        (
            "clusterqueues",
            {"spec": {"preemption": {"reclaimWithinCohort": "Never"}}, "status": queue},
        ),
        ("create", {"metadata": {"creationTimestamp": time}}),
    ]
    logs = "0\n" + "\n".join(f"[pod/p/member] {time} {mark}" for mark in MARKS)
    texts = [("current-context", "0\nsite"), ("logs", logs), ("delete", "0")]
    return [parts("", *((name, "0\n" + json.dumps(each)) for name, each in objects), *texts)]


def seal(stored):
    signers = ("the signers", "\ufeffbuyer ssh-ed25519 AAAA\n")
    good = '0\nGood "shakedown" signature for buyer with ED25519 key SHA256:abc'
    other = json.loads(stored) | {"shakedown": {"version": "0.0.1", "revision": "a"}}
    verdict = other["judgement"]["verdict"]
    page = ("page", f"<title>{verdict}</title><h1><svg></svg>{verdict}</h1>")
    return [
        parts(stored, signers, ("-Y verify", good)),
        parts(json.dumps(other), page, ("-Y verify", "255\nsigners:1: bad"), ("novalidate", good)),
    ]


def jobs(drill):
    plan = {"scheduler": "slurm", "mechanism": "native", "test": "gang", "wait": 9, "watch": 1}
    plan |= {"nodes": ["n1"], "settings": {"folder": "."}}
    work = {"op": "read", "shelf": "data", "files": 4, "threads": 2, "block": 9, "access": "direct"}
    named = {"scheduler": plan, "work": work, "drill": drill}
    return [f"{name}\n{json.dumps(job)}" for name, job in named.items()]


RANK_OUTPUT = """\
n1:7:7 [0] NCCL INFO Using network IB
n1:7:7 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/3(17)/GDRDMA
n1:7:7 [0] NCCL INFO comm 0x5a rank 0 nRanks 16 nNodes 2 localRanks 8
n1:7:7 [0] NCCL INFO AllReduce: 1048576 Bytes -> Algo 1 proto 2 time 40.5
n1:7:7 [0] NCCL WARN NET/IB : Got completion with error 12\r
{"train": "step", "rank": 1, "t": 1798761600, "step": 1, "seconds": 1, "loss": 9.5, "tokens": 8}
{"train": "step", "rank": 1, "step": 2, "seconds": 1, "loss": 9}\x1b[0m {"train": "step", "step": 3}
[1]: {"train": "step", "rank": 1, "step": 4, "seconds": 5, "loss": NaN, "note": "a\\"inf"}
{"train": "ready", "flops_per_token": 99999999999999999999}{"train": "own", "t": 1}
"""
SERVER_LOG = "".join(f"INFO shakedown-nonce-00000000{end} done\n" for end in ("0-2", "1", "2x"))


def make():
    scripted = (collective, storage, train, inference, fio, tcp, verbs, netlink)
    return {each.__name__: each() for each in (*scripted, sysfs, s3, slurm, kubernetes)} | {
        "rank_output": [RANK_OUTPUT],
        "server_log": [SERVER_LOG],
    }
