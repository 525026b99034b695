"""The seeds of each fuzz target: what our other tests and the simulator write."""

import gzip
import hashlib
import importlib
import io
import json
import shutil
import sys
import tarfile
from pathlib import Path

import conversations
import dialogues

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
OTHERS = "readers node fabric storage train inference commands soak drills judge telemetry"
sys.path += [str(TESTS / name) for name in ["", *OTHERS.split()]]
of = importlib.import_module
FUZZER = of("conftest").EXECUTABLE.with_name("shakedown-fuzz")

STORED = TESTS / "folder/stored"
ALIASES = b"@@ aliases\nkind,original,alias\nhost,n1,anon0001\nipv4,10.0.0.1,198.18.0.1\n"
SIMULATED = b"# shakedown: the output above is simulated\n"
CONTRACT = """\
version: 1
name: t
scope: partial
cluster: {nodes: "gpu[001-002]"}
gates:
  - {id: rate, metric: collective.busbw, min: 9000 GB/s, critical: false}
"""
WAIVERS = """\
version: 1
waivers:
  - {gate: rate, owner: network, impact: 2% slower, remedy: a new cable,
     expires: 2027-02-01, retest: 2027-01-20, nodes: "gpu[001-002]"}
"""
VALUES = (
    "gpu[001-004,9]-ib[0-1],a\nn1 n02\n440 GB/s\n4GiB\n4 TiB\n90%\n2027-03-01\n1.234,5\n1 000\n"
)
TOPOLOGIES = [
    "SwitchName=a Level=0 Nodes=gpu[01-04]\nSwitchName=b Nodes=gpu05\nSwitchName=t Switches=a,b\n",
    "- topology: t\n  block:\n    blocks: [{block: a, nodes: 'gpu[01-02]'}]\n",
    '{"kind": "List", "items": [{"kind": "Node", "metadata": {"name": "gpu01", "labels": '
    '{"network.topology.nvidia.com/leaf": "a", "topology.kubernetes.io/zone": "z"}}}]}\n',
]
TRAFFIC = [
    '{"timestamp": 40, "input_length": 10, "output_length": 20, "hash_ids": [0]}\n'
    '{"timestamp": 1540, "input_length": 30, "output_length": 1}\n',
    "TIMESTAMP,ContextTokens,GeneratedTokens\n"
    "2023-11-16 23:59:59.2500000,10,20\n2023-11-17 00:00:01+00:00,30,1\n",
    "Timestamp,Model,Request tokens,Response tokens\n5,m,10,20\n7.5,m,30,1\n",
]
REPLIES = [
    'data: {"choices": [{"index": 0, "delta": {"content": "a\\u00e9\\ud83d", "tool_calls": '
    '[{"function": {"arguments": "{}"}}]}, "logprobs": {"content": [{"bytes": [97, 98]}]}}]}\n\n'
    ': ping\r\n\r\ndata: {"choices": [{"text": "b", "finish_reason": "stop"}], '
    '"usage": {"prompt_tokens": 3, "completion_tokens": 2}}\n\ndata: [DONE]\n\n',
    'event: error\ndata: {"error": {"message": "full", "code": 503}}\n\n',
]
EXPOSITION = """\
# TYPE vllm:request_success_total counter
vllm:request_success_total{engine="0",finished_reason="stop",model_name="m"} 10.0
vllm:generation_tokens_total{model_name="m\\"x"} 1.5e+06 1700000000
sglang:num_running_reqs{model_name="m",tp_rank="0"} 2
llamacpp:tokens_predicted_total 110
process_start_time_seconds 1.7e9
"""
XML = (
    '<?xml version="1.0"?>\n<ListBucketResult xmlns="a"><IsTruncated>true</IsTruncated>\n'
    "<Contents><Key>a&amp;b&#10;</Key><Size> 5</Size></Contents></ListBucketResult>\n"
)
TELEMETRY = """\
{"shakedown": "telemetry", "version": 1, "host": "n1", "columns": {"g": ["clock", "busy"]}}
{"telemetry": "xid", "gpu": 0, "xid": 13}
{"telemetry": "port", "part": 0, "name": "mlx5_0/1"}
g 0 0 1980 0
g 1000 0 1400 1000
g 2000 0 - 2000
{"end": "telemetry"}
"""
TO_AGENT = """\
{"type": "ping", "sent": 5}
{"type": "start", "id": 1, "argv": ["{shakedown}", "x"], "environment": ["A=1"], \
"cleanup": ["true"], "files": {"a": "b", "../../../c": "d"}, "deadline_ms": 1000}
{"type": "start", "id": 2, "argv": ["true"], "files": {"a": "b"}, "deadline_ms": 1000, \
"output_limit": 100, "streamed": true}
@sd n1 0 0 20 YWJj
{"type": "stop", "id": 2, "bytes": 2}
x
{"type": "quit"}
"""
TO_CONTROLLER = """\
@sd-ready n1 x86_64
{"type": "hello", "version": 1, "host": "n1", "architecture": "x86_64", "sha256": "ours"}
{"type": "pong", "sent": 5, "time": 6}
{"type": "pong", "sent": 7, "time": 8}
{"type": "pong", "sent": 9, "time": 10}
{"type": "output", "id": 1, "stream": 0, "bytes": 4}
abc
@sd n1 0 0 20 YWJj
{"type": "end", "id": 1, "ending": "exit", "code": 0}
{"type": "end", "id": 2, "ending": "lost", "code": 0, "cause": "gone"}
@sd-failed n1 no room
@sd n1 5 0 0 -
"""
IN_PORTIONS = "!Welcome\r\n! a warning\n!@sd-ready n1 x86_64\n" + "!@sd-more\n" * 3


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def probe(name, *observations):
    return lines({"shakedown": name, "version": 1, "host": "n1"}, *observations, {"end": name})


def written_logs():
    """Output of the programs that the simulator does not stand in for."""
    counters, fabric = of("test_counters"), of("cabled_fabrics")
    retrieval, peers, samples = of("test_retrieval"), of("test_peer_readers"), of("samples")
    osu, vllm = of("test_read_osu"), of("test_vllm_bench")
    return [
        *samples.HEALTHY.values(),
        samples.CSV,
        samples.channel("NET/IB/0/GDRDMA"),
        *of("test_gathered_output").OUTPUTS.values(),
        *of("test_diagnostic_variants").LOGS.values(),
        *of("test_rdma_readers").TEXTS.values(),
        *peers.WHOLE.values(),
        *("\n".join(log) + "\n" for log in of("test_training_logs").LOGS.values()),
        *(form(fabric.Fabric()) for form in fabric.FORMS),
        *(osu.BANDWIDTH, osu.ALLREDUCE, vllm.TABLE, json.dumps(vllm.SAVED)),
        *(counters.perfquery(), counters.ethtool()),
        retrieval.log([retrieval.answer(n) for n in range(3)]),
        of("test_dcgm").DMON,
        of("test_tcp").CAPTURE,
        of("test_host_settings").WHOLE,
        of("test_host_sudo").OUTPUT["ipmitool"],
        of("nvidia_outputs").NO_HANDLE,
        "19:00.0 3D controller: NVIDIA Corporation GH100 [H100 SXM5 80GB] (rev a1)\n"
        "\tNUMA node: 0\n\t\tLnkCap:\tPort #0, Speed 32GT/s, Width x16\n"
        "\t\tLnkSta:\tSpeed 16GT/s (downgraded), Width x16\n",
        "[Feb 27 2025 15:10:02] [ERROR] [tid 12] detected NVSwitch fatal error 20034 on fid 0 "
        "on NVSwitch pci bus id 00000000:86:00.0\n",
        probe("fio", {"node": "n1", "out": peers.DIRECT_WRITE}, {"step": "write", "seconds": 10}),
        probe("aftermath", {"source": "journal", "lines": [of("test_aftermath").PANIC]}),
        TELEMETRY,
    ]


def under_other_names():
    """Of the readers whose runs do not bear their name."""
    samples = of("samples")
    return {
        "nccl-tests-json": samples.nccl_json(),
        "perftest-json": samples.perftest_json(),
        "osu-collective": of("test_read_osu").ALLREDUCE,
        **{f"{name}-member": probe(name) for name in ("fio", "inference", "storage")},
    }


def shorten(text, most=24000):
    """Without the middle of a long log, which repeats itself."""
    if len(text) <= most:
        return text
    return (
        text[: most * 3 // 4].rpartition(b"\n")[0] + b"\n" + text[-most // 4 :].partition(b"\n")[2]
    )


def read_journal(folder):
    return [json.loads(line) for line in (folder / "journal.jsonl").read_text().splitlines()]


def output_of(folder, output):
    with open(folder / output["file"], "rb") as file:
        file.seek(output["offset"])
        return file.read(output["length"])


def simulated_logs(folder, entries):
    """Each tool's outputs in a demo. The pieces of a stream are one."""
    found, stream = {}, b""
    for entry in entries:
        for output in filter(lambda each: "file" in each, entry.get("outputs", [])):
            text = output_of(folder, output)
            if output["tool"] == "soak":
                stream += text
            else:
                found.setdefault(output["tool"], []).append(text)
    return found | {"soak": [stream]}


def manifest_of(folder, run):
    """With only the first of its attempts, which the journal has as well."""
    manifest = json.loads((folder / run / "manifest.json").read_text())
    del manifest["attempts"][1:]
    manifest["shakedown"] = {"version": "0.1.0"}
    return json.dumps(manifest, indent=2).encode()


def bundle(folder, entries, stage):
    """One stage of a folder, as unbundle() in targets_evidence.c takes it."""
    kept, numbers, attempts = [], {}, 0
    files = {"contract": (folder / "contract.yaml").read_bytes()}
    for entry in json.loads(json.dumps(entries)):
        attempts += entry["type"] == "attempt-start" and entry["run"].startswith(stage)
        if not entry.get("run", stage).startswith(stage):
            continue
        is_full = attempts > 6 or sum(map(len, files.values())) > 60000
        if entry["type"] == "attempt-start" and is_full:
            continue
        if "attempt" in entry:
            if entry["attempt"] not in numbers:
                continue
            entry["attempt"] = numbers[entry["attempt"]]
        for key in ("environment", "command", "shakedown"):
            entry.get("details", {}).pop(key, None)
        if entry["type"] == "contract":
            entry["sha256"] = "@contract"
        if "key" in entry:
            entry["key"] = "0" * 64
        for output in filter(lambda each: "file" in each, entry.get("outputs", [])):
            name = f"{Path(output['file']).parent}/{len(files)}.log"
            files[name] = output_of(folder, output).removesuffix(b"\n")
            output.update(file=name, offset=0, line=0, length=f"@{name}", sha256=f"@{name}")
        if "manifest" in entry:
            entry["manifest"] = f"@{entry['run']}/manifest.json"
            files[entry["manifest"][1:]] = manifest_of(folder, entry["run"])
        numbers[entry.pop("seq")] = len(kept) + 1
        del entry["previous"]
        kept.append(entry)
    parts = [f"@@ {name}\n".encode() + text + b"\n" for name, text in files.items()]
    return lines(*kept).encode() + b"".join(parts)


def every_metric(catalogue):
    """A contract that holds each metric to something."""
    gates = []
    for index, metric in enumerate(catalogue["metrics"]):
        unit = metric["unit"]
        limits = [{"min": f"1 {unit}"}, {"max": f"1 {unit}", "each": "node"}, {"spread": "5%"}]
        limit = {"same": True} if unit is None else limits[index % len(limits)]
        gates.append({"id": f"g{index}", "metric": metric["name"], **limit})
    cluster = {"nodes": "sim[001-002]"}
    return {"version": 1, "name": "t", "scope": "partial", "cluster": cluster, "gates": gates}


def archives():
    for form in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w", format=form) as tar:
            for name in ("top/a", "top/" + "b/" * 60 + "c"):
                member = tarfile.TarInfo(name)
                member.size = 3
                tar.addfile(member, io.BytesIO(b"1 2"))
        yield data.getvalue()[: len(data.getvalue().rstrip(b"\0")) + 1533]
    yield gzip.compress(data.getvalue(), mtime=0)


def name_logs(sd, logs):
    """Each log under the name of each reader that takes it."""
    names = [sd.write(f"logs/{index}", as_bytes(log)) for index, log in enumerate(logs)]
    runs = map(json.loads, sd("parse", "--json", *names).stdout.split("\n")[:-1])
    pairs = {(run["format"], run["file"]) for run in runs}
    return [(tool, (sd.folder / file).read_bytes()) for tool, file in sorted(pairs)]


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def seal_package(sd):
    """By the fuzzer itself, so that it is of the release that verifies it."""
    shutil.copytree(STORED / "own-names", sd.folder / "package")
    sd("export", "--public", "package", "--out", "package.tar.gz", program=FUZZER, status=0)
    shutil.unpack_archive(sd.folder / "package.tar.gz", sd.folder / "fixtures")
    shutil.copy(sd.folder / "fixtures/public/seal.json", sd.folder / "fixtures")


def write_fixtures(sd, demo):
    traces = of("test_trace").nsight_reports()
    sd.write("fixtures/contract.yaml", CONTRACT)
    sd.write("fixtures/nccl.log", of("samples").HEALTHY["nccl-tests"].encode())
    sd.write("fixtures/map.csv", of("cabled_fabrics").RAIL_MAP)
    sd.write("fixtures/traces/cuda_gpu_trace.csv", traces["cuda_gpu_trace"])
    catalogue = json.loads(sd("explain", "--json").stdout)
    sd.write("fixtures/every-metric.yaml", json.dumps(every_metric(catalogue)))
    shutil.copytree(demo / "inputs", sd.folder / "fixtures/evidence/inputs")
    shutil.copytree(
        STORED / "simulated/inputs", sd.folder / "fixtures/evidence/inputs", dirs_exist_ok=True
    )
    shutil.copytree(STORED / "simulated", sd.folder / "stored")
    sd.write("fixtures/fio.json", json.dumps(conversations.FIO_JOB))
    seal_package(sd)
    flags = ["--unaccepted", "--at", "2027-01-01", "--out", "fixtures/baseline.jsonl"]
    sd("baseline", "stored", *flags, status=0)


def make(sd, corpus=None, most=1):
    """Write the fixtures, and return the seeds of each target. `most` is how many outputs of
    each simulated tool are taken."""
    demo = sd.folder / "demo"
    sd("demo", "--nodes", 2, "--soak", "2h", "--out", "demo", program=FUZZER, status=1)
    write_fixtures(sd, demo)
    entries = read_journal(demo)
    real = (
        [path.read_bytes() for path in sorted(corpus.glob("*/*")) if path.is_file()]
        if corpus
        else []
    )
    logs = [*map(as_bytes, written_logs()), *map(shorten, real)]
    named = name_logs(sd, logs)
    named += [(tool, text.encode()) for tool, text in under_other_names().items()]
    simulated = simulated_logs(demo, entries)
    for tool, outputs in simulated.items():
        step = max(1, len(outputs) // most)
        for text in (shorten(each, 50000) for each in outputs[::step][:most]):
            named.append((tool, text))
            logs.append(text.replace(SIMULATED, b""))
    named = [f"{tool}\n".encode() + text for tool, text in named]
    fabric, trace = of("cabled_fabrics"), of("test_trace")
    stages = sorted({entry["stage"] for entry in entries if entry["type"] == "run-start"})
    contracts = [*sorted(ROOT.glob("examples/*.yaml")), demo / "contract.yaml"]
    digest = hashlib.sha256().hexdigest()
    stored = [
        bundle(STORED / name, read_journal(STORED / name), stage)
        for name, stage in (("own-names", "imported"), ("simulated", "node"))
    ]
    drill = json.loads(simulated["drill"][0].partition(b"\n")[0])["job"]
    return (
        conversations.make()
        | dialogues.make()
        | {
            "seal": conversations.seal((sd.folder / "fixtures/seal.json").read_text()),
            "job": conversations.jobs(drill),
            "export": [
                stored[0] + ALIASES,
                *(bundle(demo, entries, each) for each in ("node", "rdma")),
            ],
            "recognised": logs,
            "named": named,
            "judge": named,
            "contract": [path.read_bytes() for path in contracts],
            "profile": [path.read_bytes() for path in sorted(ROOT.glob("profiles/*.yaml"))],
            "waivers": [WAIVERS],
            "topology": [
                *(fabric.RAIL_MAP, *TOPOLOGIES, *(form(fabric.Fabric()) for form in fabric.FORMS)),
                *(log for log in real if b"Switch" in log[:2000] and len(log) < 50000),
            ],
            "labels": ["file,node,rail,size,op\nnccl.log,gpu001,3,4 GiB,all_reduce\n"],
            "values": [VALUES],
            "folder": [*stored, *(bundle(demo, entries, stage) for stage in stages)],
            "sums": [f"{digest}  a/b\n{digest} *c\n\\{digest}  d\\ne\n"],
            "archive": list(archives()),
            "baseline": [(sd.folder / "fixtures/baseline.jsonl").read_bytes()],
            "trace": [
                *(trace.TEXT, gzip.compress(trace.TEXT, mtime=0), *trace.nsight_reports().values()),
                *(log for log in real if b"traceEvents" in log),
            ],
            "traffic": TRAFFIC,
            "reply": REPLIES,
            "exposition": [EXPOSITION],
            "xml": [XML],
            "agent": [TO_AGENT],
            "controller": [TO_CONTROLLER, IN_PORTIONS + TO_CONTROLLER],
        }
    )


def write(sd, seeds):
    """Put the seeds under seeds/TARGET, and return their paths."""
    return {
        target: [
            sd.folder / sd.write(f"seeds/{target}/{index}", as_bytes(text))
            for index, text in enumerate(texts)
        ]
        for target, texts in seeds.items()
    }
