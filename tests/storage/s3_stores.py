"""Two stores on loopback: MinIO, which checks signatures, and one that misbehaves on request."""

import contextlib
import os
import socket
import ssl
import struct
import subprocess
import threading
import time
import urllib.parse
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.etree import ElementTree

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
MINIO = CACHE / "shakedown" / "minio" / "bin" / "minio"
BUCKET = "bucket"
KEY_ID = "made-up-key-id"
SECRET = "made/up+secret-of-the-tests"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_ready(port):
    with contextlib.suppress(OSError), contextlib.closing(HTTPConnection("127.0.0.1", port)) as web:
        web.request("GET", "/minio/health/cluster")
        return web.getresponse().status == 200
    return False


@contextlib.contextmanager
def minio(folder):
    """Yields its port. The bucket's objects are below folder/data/BUCKET."""
    (folder / "data" / BUCKET).mkdir(parents=True)
    port = free_port()
    env = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_DOMAIN": "localhost",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_CI_CD": "on",  # or it sets aside a gigabyte of buffers
    }
    command = [MINIO, "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    with subprocess.Popen(command, env=env) as server:
        try:
            while not is_ready(port):
                assert server.poll() is None, "MinIO did not start"
                time.sleep(0.05)
            yield port
        finally:
            server.kill()


def xml(name, *parts):
    return f"<{name}>{''.join(parts)}</{name}>"


def error(status, code, message="as scripted"):
    return status, xml("Error", xml("Code", code), xml("Message", message))


RESET, SILENCE = "reset", "silence"


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        url = urllib.parse.urlsplit(self.path)
        self.key = urllib.parse.unquote(url.path).removeprefix(f"/{BUCKET}").lstrip("/")
        self.query = dict(urllib.parse.parse_qsl(url.query, keep_blank_values=True))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.kind = self.command
        if "uploadId" in self.query:
            self.kind = {"PUT": "part", "POST": "complete", "DELETE": "abort"}[self.command]
        with self.server.lock:
            self.server.seen.append(self.kind)
            reply = self.server.script(self) or self.server.serve(self)
        if reply == RESET:
            self.reset()
        elif reply != SILENCE:
            self.reply(*reply)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def reset(self):
        """In mid-answer, since libcurl reopens by itself a connection that gave nothing."""
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n")
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True

    def reply(self, status, body="", headers=None):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class Scripted(ThreadingHTTPServer):
    """A bucket in memory. `script` sees each request first, and may give the reply.

    Like MinIO, it lists an unfinished upload only under its exact key.
    """

    request_queue_size = 64
    page = 3

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Request)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.endpoint = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        self.objects, self.uploads, self.seen = {}, {}, []
        self.lock = threading.Lock()
        self.script = lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that is stopped leaves in mid-request."""

    def serve(self, request):
        if not request.key:
            return self.serve_bucket(request)
        if "uploads" in request.query or "uploadId" in request.query:
            return self.serve_upload(request)
        if request.command == "PUT":
            self.objects[request.key] = request.body
            return (200,)
        if request.command == "DELETE":
            self.objects.pop(request.key, None)
            return (204,)
        if (data := self.objects.get(request.key)) is None:
            return error(404, "NoSuchKey")
        if "Range" not in request.headers:
            return 200, data
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        return (206, data[first : last + 1]) if first < len(data) else error(416, "InvalidRange")

    def serve_upload(self, request):
        if "uploads" in request.query:
            upload = f"id+{len(self.seen)}/="
            self.uploads[upload] = (request.key, {})
            return 200, xml("InitiateMultipartUploadResult", xml("UploadId", upload))
        if request.query["uploadId"] not in self.uploads:
            return error(404, "NoSuchUpload")
        if request.kind == "part":
            etag = f'"tag-{request.query["partNumber"]}"'
            self.uploads[request.query["uploadId"]][1][etag] = request.body
            return 200, "", {"ETag": etag}
        key, parts = self.uploads.pop(request.query["uploadId"])
        if request.kind == "abort":
            return (204,)
        etags = ElementTree.fromstring(request.body).iter("ETag")
        self.objects[key] = b"".join(parts[etag.text] for etag in etags)
        return 200, "\n  " + xml("CompleteMultipartUploadResult")

    def serve_bucket(self, request):
        if "delete" in request.query:
            for key in ElementTree.fromstring(request.body).iter("Key"):
                self.objects.pop(key.text, None)
            return 200, xml("DeleteResult")
        prefix, after = request.query["prefix"], request.query.get("start-after", "")
        if "uploads" in request.query:
            ids = [upload for upload, (key, _) in self.uploads.items() if key == prefix]
            entries = [xml("Upload", xml("Key", prefix), xml("UploadId", id)) for id in ids]
            more = xml("IsTruncated", str(len(ids) > self.page).lower())
            return 200, xml("ListMultipartUploadsResult", more, *entries[: self.page])
        keys = sorted(key for key in self.objects if key.startswith(prefix) and key > after)
        entries = [xml("Contents", xml("Key", key)) for key in keys[: self.page]]
        more = xml("IsTruncated", str(len(keys) > self.page).lower())
        return 200, xml("ListBucketResult", more, *entries)
