"""The storage stage over S3: against MinIO, and against a store that misbehaves."""

import collections
import ctypes
import json
import os
import shutil
import signal
import subprocess

import pytest

from conftest import EXECUTABLE, SANITIZERS
from s3_stores import BUCKET, KEY_ID, MINIO, RESET, SECRET, SILENCE, Scripted, error, minio, xml
from shapes import wait_for

TOKEN = "made-up-session-token"
KEYS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": ""}
OLD_LIBCURL = EXECUTABLE.parent / "fake-curl" / "libold_curl.so"
SMALL = {"paths": ["write"], "write": {"size": "128 KiB", "threads": 1}}
MULTIPART = {"paths": ["write"], "write": {"size": "11 MiB", "threads": 1}}
ALL_PATHS = {
    "write": {"size": "22 MiB", "threads": 1},
    "read": {"size": "1 MiB", "block": "64 KiB", "threads": 2, "duration": "0 s"},
    "metadata": {"files": 6, "threads": 2},
    "kv": {"size": "16 KiB", "objects": 4, "concurrency": 2, "duration": "0.2 s"},
}
RETRIES = {"id": "retries", "metric": "storage.retries", "each": "node", "max": 0}
RUN = ["run", "--rehearse", "--approve", "--contract=c.yaml", "--out=ev"]


def contract(sd, endpoint, paths=SMALL, *, nodes="a", gates=(), **s3):
    s3 = {"endpoint": endpoint, "bucket": BUCKET, "prefix": "/tests/", "part": "5 MiB", **s3}
    # A busy machine makes any node slow.
    paces = {"write": "storage-slow-writer", "read": "storage-slow-reader"}
    terms = {
        "version": 1,
        "cluster": {"nodes": nodes},
        "storage": {"s3": s3, **paths},
        "exclude": [{"gate": paces[name], "reason": "a test"} for name in paces if name in paths],
        "gates": list(gates),
    }
    return sd.write("c.yaml", json.dumps(terms))


def run(sd, endpoint, *args, env=None, **settings):
    """Whatever happens, no credential may be in the folder or the output."""
    env = {**KEYS, **(env or {})}
    contract(sd, endpoint, *args, **settings)
    verdict = sd.verdict(*RUN, env=env)
    files = [path.read_bytes() for path in (sd.folder / "ev").rglob("*") if path.is_file()]
    everything = b"".join(files) + json.dumps(verdict).encode()
    assert b'"protocol": "s3"' in everything
    assert [name for name in KEYS if env[name] and env[name].encode() in everything] == []
    return verdict


def said(verdict):
    return " ".join(finding["text"] for finding in verdict["findings"])


def holds(verdict, cause):
    assert verdict["verdict"] == "hold" and cause in said(verdict), said(verdict)


@pytest.fixture
def store():
    with Scripted() as server:
        yield server


def on(kind, *replies):
    """Gives these replies to the first requests of a kind; a function makes one."""
    left = collections.deque(replies)

    def script(request):
        reply = left.popleft() if left and request.kind == kind else None
        return reply(request) if callable(reply) else reply

    return script


def libcurl_release():
    version = ctypes.CDLL("libcurl.so.4").curl_version
    version.restype = ctypes.c_char_p
    return tuple(map(int, version().removeprefix(b"libcurl/").split(b".")[:2]))


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    if not MINIO.exists():
        pytest.skip("no MinIO: run scripts/install-deps cluster")
    folder = tmp_path_factory.mktemp("minio")
    with minio(folder) as port:
        yield port, folder / "data"


@pytest.mark.lengthy
@pytest.mark.parametrize("style", ["path", "virtual-host"])
@pytest.mark.parametrize("library", ["", OLD_LIBCURL], ids=["libcurl-signs", "we-sign"])
def test_all_paths_on_a_real_server(sd, real, style, library):
    if library and not library.exists():
        pytest.skip("libcurl's header was not there for the build")
    if style == "virtual-host" and libcurl_release() < (7, 85):
        pytest.skip("this libcurl would ask a name server for bucket.localhost")
    port, data = real
    rate = {"id": "rate", "metric": "storage.write", "min": "1 B/s"}
    verdict = run(
        sd,
        f"http://{'127.0.0.1' if style == 'path' else 'localhost'}:{port}",
        ALL_PATHS if style == "path" else SMALL,
        nodes="a,b",
        gates=[rate, RETRIES],
        style=style,
        env={"SHAKEDOWN_LIBCURL": str(library)},
    )
    assert verdict["verdict"] == "accept", said(verdict)
    assert verdict["gate"]["rate"]["worst"]["labels"]["protocol"] == "s3"
    assert list((data / BUCKET).rglob("xl.meta")) == []


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"env": {"AWS_SECRET_ACCESS_KEY": "another-secret"}}, "credentials are refused: PUT"),
        ({"env": {"AWS_ACCESS_KEY_ID": "another-key-id"}}, "credentials are refused: PUT"),
        ({"bucket": "absent"}, "the bucket does not exist"),
    ],
)
def test_a_real_server_s_refusal_holds(sd, real, settings, cause):
    holds(run(sd, f"http://127.0.0.1:{real[0]}", **settings), cause)


def test_all_paths_and_only_our_own_objects_go(sd, store):
    others = {"tests/model": b"1", "tests/shakedown-storage-other/data/0.0": b"2"}
    store.objects.update(others)

    def lists_too_much(request):
        if "list-type" in request.query:
            status, body = store.serve(request)
            entries = "".join(xml("Contents", xml("Key", key)) for key in others)
            return status, body.replace("<IsTruncated>", entries + "<IsTruncated>")
        return None

    store.script = lists_too_much
    full = {"id": "full", "metric": "storage.fullness", "max": "90%", "optional": True}
    verdict = run(sd, store.endpoint, ALL_PATHS, nodes="a,b", gates=[RETRIES, full])
    assert verdict["verdict"] == "accept", said(verdict)
    assert (store.objects, store.uploads) == (others, {})
    assert verdict["gate"]["full"]["state"] == "not-tested"
    assert "S3 shows no free space" in said(verdict)


def test_a_listing_goes_on_after_an_empty_page(sd, store):
    def is_empty_at_first(request):
        if "list-type" not in request.query or request.query.get("continuation-token") == "a+/=":
            return None
        more = xml("IsTruncated", "true"), xml("NextContinuationToken", "a+/=")
        return None if "start-after" in request.query else (200, xml("ListBucketResult", *more))

    store.script = is_empty_at_first
    assert run(sd, store.endpoint)["verdict"] == "accept"
    assert store.objects == {}


def test_uploads_are_aborted_beyond_the_first_page(sd, store):
    store.page = 1
    store.script = on("POST", *[lambda request: store.serve(request) and RESET] * 2)
    assert run(sd, store.endpoint, MULTIPART)["verdict"] == "accept"
    assert store.seen.count("abort") == 2 and store.uploads == {}


@pytest.mark.parametrize("reply", [error(200, "Unheard"), (200, "<Error><Co")], ids=["any", "cut"])
def test_an_error_inside_a_200_is_retried(sd, store, reply):
    store.script = on("PUT", None, reply)
    verdict = run(sd, store.endpoint, gates=[{**RETRIES, "max": 1}])
    assert verdict["verdict"] == "accept", said(verdict)
    assert verdict["gate"]["retries"]["worst"]["value"] == 1


def test_retries_are_counted_and_timed(sd, store):
    scripts = [
        on("part", error(503, "SlowDown"), RESET, error(409, "OperationAborted")),
        on("complete", error(200, "InternalError")),
    ]
    store.script = lambda request: scripts[0](request) or scripts[1](request)
    time = {"id": "time", "metric": "storage.write_time", "max": "1 h"}
    verdict = run(sd, store.endpoint, MULTIPART, gates=[{**RETRIES, "max": 4}, time])
    assert verdict["verdict"] == "accept", said(verdict)
    assert verdict["gate"]["retries"]["worst"]["value"] == 4
    # The least that the four pauses can take.
    assert verdict["gate"]["time"]["worst"]["value"] >= 0.05 + 0.1 + 0.2 + 0.05


@pytest.mark.parametrize("kind", ["POST", "complete"], ids=["begin", "complete"])
def test_a_lost_answer_costs_only_a_retry(sd, store, kind):
    store.script = on(kind, lambda request: store.serve(request) and RESET)
    assert run(sd, store.endpoint, MULTIPART)["verdict"] == "accept"
    assert store.seen.count(kind) >= 2 and (store.objects, store.uploads) == ({}, {})


@pytest.mark.parametrize(
    ("kind", "reply", "outcome", "cause"),
    [
        ("part", error(503, "SlowDown"), "reject", "after 2 attempts: PUT got status 503"),
        ("complete", error(200, "InvalidPart"), "reject", "got status 200, InvalidPart"),
        ("complete", (200, " "), "reject", "no CompleteMultipartUploadResult"),
        ("part", error(507, "Full"), "hold", "the storage is too full"),
        ("part", error(400, "ExpiredToken"), "hold", "credentials are refused: PUT"),
        ("part", error(400, "AuthorizationHeaderMalformed"), "hold", "check `region`"),
    ],
)
def test_an_upload_that_fails_is_aborted(sd, store, kind, reply, outcome, cause):
    store.script = on(kind, reply, reply)
    verdict = run(sd, store.endpoint, MULTIPART, retries=1)
    assert verdict["verdict"] == outcome and cause in said(verdict), said(verdict)
    assert "abort" in store.seen and (store.objects, store.uploads) == ({}, {})


def test_a_signal_leaves_no_upload(sd, store):
    store.script = on("part", SILENCE)
    contract(sd, store.endpoint, MULTIPART)
    env = {**os.environ, **SANITIZERS, **KEYS}
    with subprocess.Popen([EXECUTABLE, *RUN], cwd=sd.folder, env=env) as process:
        wait_for(lambda: "part" in store.seen)
        process.send_signal(signal.SIGINT)
    wait_for(lambda: not store.objects)
    assert store.uploads == {} and "complete" not in store.seen


def test_wrong_bytes_reject(sd, store):
    def flips(request):
        if "Range" not in request.headers:
            return None
        status, data = store.serve(request)
        return status, data[:-1] + bytes([data[-1] ^ 1])

    store.script = flips
    verdict = run(sd, store.endpoint)
    assert verdict["verdict"] == "reject" and "wrong data came back" in said(verdict)


def test_a_store_that_repeats_the_credentials_does_not_leak_them(sd, store):
    def repeats(request):
        sent = request.headers["Authorization"] + request.headers["X-Amz-Security-Token"]
        return error(403, "AccessDenied", sent)

    store.script = repeats
    contract(sd, store.endpoint)
    section = json.loads((sd.folder / "c.yaml").read_text())["storage"]
    job = sd.write("job.json", json.dumps({"hosts": ["a"], "storage": section}))
    env = {**KEYS, "AWS_SESSION_TOKEN": TOKEN}
    # The controller's masking cannot help where only the node knows them.
    result = sd("probe", "storage", "--raw", "--job", job, env=env)
    printed = result.stdout + result.stderr
    assert "x-amz-security-token" in printed and TOKEN not in printed and KEY_ID not in printed
    holds(run(sd, store.endpoint, env=env), "AccessDenied")


def test_no_redirect_is_followed_and_no_proxy_used(sd, store):
    with Scripted() as other:
        store.script = lambda request: (307, "", {"Location": other.endpoint + request.path})
        holds(run(sd, store.endpoint, env={"http_proxy": other.endpoint}), "no redirect")
        assert other.seen == []


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": ""}, "lacks AWS_SECRET_ACCESS_KEY"),
        ({"AWS_SESSION_TOKEN": "pasted-over\ntwo-lines"}, "has a control character"),
        ({"SHAKEDOWN_LIBCURL": "/absent/libcurl.so.4"}, "libcurl of SHAKEDOWN_LIBCURL is missing"),
    ],
)
def test_what_a_node_lacks_holds(sd, store, env, cause):
    holds(run(sd, store.endpoint, env=env), cause)
    assert store.seen == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="no openssl")
def test_tls_is_verified(sd):
    pem = str(sd.folder / "store.pem")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=store"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    with Scripted(pem) as store:
        holds(run(sd, store.endpoint), "certificate")
        assert store.seen == []
        shutil.rmtree(sd.folder / "ev")
        assert run(sd, store.endpoint, ca_file=pem)["verdict"] == "accept"


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"endpoint": "store.example"}, "`endpoint` is https://HOST"),
        ({"endpoint": "https://store.example/bucket"}, "no user, bucket or path"),
        ({"endpoint": f"https://user:{TOKEN}@store.example"}, "no user, bucket or path"),
        ({"secret_key": TOKEN}, "holds no credentials"),
        ({"bucket": "a/b"}, "`bucket` is a name"),
        ({"prefix": "a/../b"}, "no '..'"),
        ({"part": "1 MiB"}, "5 MiB to 5 GiB"),
        ({"endpoint": "http://127.0.0.1", "style": "virtual-host"}, "with a host name"),
        ({"paths": {"read": {"warm": "5 s"}}}, "`warm` needs a `path`"),
        ({"paths": {"engine": "fio"}}, "`engine` needs a `path`"),
    ],
)
def test_bad_settings_are_refused(sd, settings, complaint):
    terms = contract(sd, **{"endpoint": "https://store.example", **settings})
    message = sd("explain", terms, status=2).stderr
    assert complaint in message and TOKEN not in message


@pytest.mark.parametrize(
    ("env", "lacks"),
    [
        ({}, []),
        ({"SHAKEDOWN_LIBCURL": "absent.so"}, ["no libcurl"]),
        ({"AWS_SECRET_ACCESS_KEY": ""}, ["no keys for S3"]),
    ],
)
def test_doctor_finds_what_a_node_lacks_for_s3(sd, store, env, lacks):
    name = contract(sd, store.endpoint, nodes="localhost")
    result = sd("doctor", "--json", "--patience=30s", "--contract", name, env=KEYS | env)
    (own,) = (each for each in json.loads(result.stdout)["stages"] if each["stage"] == "storage")
    assert [each["text"] for each in own["missing"]] == lacks
    assert result.returncode == bool(lacks)
    assert SECRET not in result.stdout + result.stderr and not store.seen
