"""No file of a folder holds a secret, and masking changes nothing else."""

import gzip
import json

import pytest
from evidence_folder import STORAGE, Folder, contract, writes

from logs import nccl_log

SECRET = "Zq7wXk2pLm9vRt4yBn8c"
KEY_LINE = SECRET * 3


def key(*lines, indent=""):
    parts = ["-----BEGIN RSA PRIVATE KEY-----", *lines, "-----END RSA PRIVATE KEY-----"]
    return "\n".join(indent + part for part in parts)


SHAPES = [
    f"+ export HF_TOKEN={SECRET}",
    f"+ export 'DB_PASSWORD=two {SECRET}'",
    f"+ srun --export=ALL,WANDB_API_KEY={SECRET} all_reduce_perf",
    f'declare -x AWS_SECRET_ACCESS_KEY="{SECRET}"',
    f"PGPASSWORD=two {SECRET}",
    f" 3: PGPASSWORD=two {SECRET}",
    f"[1,0]<stdout>:PGPASSWORD=two {SECRET}",
    f"api_key: 3{SECRET}",
    f"https://store.invalid/a?key={SECRET}",
    f"license_key: {SECRET}",
    f"password = {SECRET}",
    f"password:\t{SECRET}",
    f'{{"client_secret": "{SECRET}"}}',
    f'"{{\\"token\\": \\"{SECRET}\\"}}"',
    f"+ tool --api-key {SECRET} --verbose",
    f"+ sshpass -p {SECRET} ssh gpu001",
    f"+ docker login -u me -p {SECRET} registry.invalid",
    f"+ curl -u me:{SECRET} https://store.invalid",
    f"https://me:{SECRET}@git.invalid/repo",
    f"https://{SECRET}@git.invalid/repo",
    f"https://store.invalid/a?v=1&sig={SECRET}",
    f"https://store.invalid/a?X-Amz-Signature={SECRET}",
    f"Authorization: Bearer {SECRET}",
    f"-H 'Authorization: Token {SECRET}'",
    f"using hf_{SECRET} and ghp_{SECRET} and sk-proj-{SECRET}",
    f"eyJhbGciOiJIUzI1NiJ9.{SECRET}.{SECRET}",
    key(KEY_LINE, "+" + KEY_LINE, SECRET + "=="),
    key(KEY_LINE, SECRET, indent="    "),
    key(KEY_LINE, SECRET, indent="0: "),
    key("Proc-Type: 4,ENCRYPTED", "", KEY_LINE),
    'SSH_KEY="' + key(KEY_LINE) + '"',
    json.dumps({"pem": key(KEY_LINE)}),
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{KEY_LINE}",
]
ORDINARY = [
    "time to first token: 0.25 s, first_token=12ms, tokens: 50000, max_tokens=128",
    '{"use_auth": true, "eos_token": null, "token": 2}',
    "NCCL_IB_PKEY=0x7fff NCCL_IB_HCA=mlx5_0 TOKENIZERS_PARALLELISM=false",
    "PWD=/home/me",
    "  prompt_key: txt",
    ':::MLLOG {"key": "global_batch_size", "value": 128}',
    "--world_info=eyJncHUwMDEiOiBbMCwgMSwgMiwgM119",
    "HF_TOKEN_PATH=/run/token",
    "Permission denied (publickey,password).",
    "hf_hub_download_timeout sk-rack04-node-0017-ib0 ASIA-EAST1-POD-0004-A",
    "the bearer of bad news",
    "ssh://git@git.invalid/repo https://store.invalid:8443/a",
    "+ srun -p batch -u all_reduce_perf; ssh login -p 2222",
    "microcode: sig=0x806f8",
    f"-----BEGIN CERTIFICATE-----\n{KEY_LINE}\n-----END CERTIFICATE-----",
]
ENCODINGS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode(), mtime=0),
    "utf-16": lambda text: text.encode("utf-16"),
}


def assert_clean(ev):
    for name, data in ev.files().items():
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        assert SECRET.lower() not in name.lower()
        assert SECRET.lower().encode() not in data.replace(b"\0", b"").lower(), name


def stored(run):
    (raw,) = (run / "raw").iterdir()
    return raw.read_bytes().decode()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_secret_is_masked_and_lines_keep_their_numbers(sd, shape):
    ev = Folder(sd)
    text = stored(ev.add(shape + "\n" + nccl_log()))
    assert_clean(ev)
    assert text.split("\n", shape.count("\n") + 1)[-1] == nccl_log()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_secrets_are_found_in_any_encoding(sd, encoding):
    ev = Folder(sd)
    ev.add(ENCODINGS[encoding]("\n".join([*SHAPES, nccl_log()])), name="ar.log.gz")
    assert_clean(ev)
    assert ev.verdict() == "accept"


def test_ordinary_lines_are_left_alone(sd):
    log = "\n".join([*ORDINARY, nccl_log()])
    assert stored(Folder(sd).add(log)).splitlines() == log.splitlines()


def test_a_numeric_password_is_no_figure(sd):
    text = stored(Folder(sd).add("password: 4711\napi_key: 918273645\n" + nccl_log()))
    assert text.startswith("password: [masked]\napi_key: [masked]\n")


def test_the_environment_in_nccl_json_is_dropped(sd):
    half = {"time": 16777.2, "alg_bw": 256.0, "bus_bw": 480.0, "nwrong": 0}
    document = {
        "version": 1,
        "start_time": "2026-01-01 00:00:00",
        "nccl_version": 22705,
        "args": ["all_reduce_perf"],
        "env": [f"ANY_NAME={SECRET}", f'ODD=]"{SECRET}'],
        "config": {"nthreads": 1, "ngpus": 1, "validation": 1, "minimum_bytes": 8},
        "results": [{"size": 1 << 32, "type": "float", "out_of_place": half, "in_place": half}],
    }
    ev = Folder(sd)
    assert json.loads(stored(ev.add(json.dumps(document, indent=1)))) == {**document, "env": []}
    assert_clean(ev)


def test_secrets_of_the_importer_are_masked(sd):
    ev = Folder(sd)
    env = {"SITE_TOKEN": SECRET}
    ev.add(f"logged in with {SECRET}\n" + nccl_log(), name=f"{SECRET}.log", env=env)
    ev.add(nccl_log(pid=1), env={"HARMLESS_NAME": SECRET})
    ev.add(nccl_log(pid=2), "--set", f"api_token={SECRET}")
    ev.add(nccl_log(pid=3), "--set", f"source=https://me:{SECRET}@store.invalid/ar.log")
    assert_clean(ev)
    assert ev.verdict() == "accept"


def test_notes_amendments_and_attachments_are_masked(sd):
    ev = Folder(sd)
    ev.run()
    ev.note("--file", sd.write("session.txt", f"HF_TOKEN={SECRET}\n"), f"password={SECRET}")
    ev.amend(contract(more="spares: 1\n"), reason=f"see https://me:{SECRET}@tickets.invalid")
    assert_clean(ev)
    assert ev.verdict() == "accept"


def test_a_binary_attachment_is_kept_whole_or_refused(sd):
    ev = Folder(sd)
    ev.run()
    document = b"%PDF-1.7\n" + bytes(range(256))
    ev.note("--file", sd.write("a.pdf", document), "the report")
    assert document in ev.files().values()
    leaky = sd.write("b.pdf", document + f" HF_TOKEN={SECRET}\n".encode())
    assert "secret" in ev.note("--file", leaky, "the report", status=2).stderr
    assert_clean(ev)


@pytest.mark.parametrize(
    ("log", "env"),
    [
        (nccl_log(ending="crash"), {"SITE_TOKEN": "Test NCCL failure"}),
        (writes(nodes=["gpu-node-1"]), {"SITE_PASSWORD": "gpu-node-1"}),
    ],
    ids=["error", "host"],
)
def test_masking_never_changes_a_result(sd, log, env):
    ev = Folder(sd, contract(STORAGE))
    assert "would change its results" in ev.add(log, env=env, status=2).stderr
    assert not ev.path.exists()
