"""Two scripted replicas behind a balancer on loopback, and contracts that drill them."""

import contextlib
import itertools
import os
import select
import signal
import socket
import socketserver
import subprocess
import sys
import threading

from conftest import ROOT
from drill_site import AMPLE, contract, drill, wait_for

SERVICE = {"completion": "50%", "within": AMPLE}
FIRST_TOKEN = {"id": "first", "metric": "inference.ttft", "where": {"percentile": 50}, "max": AMPLE}


def replica_drill(**keys):
    return drill(**{"kind": "replica", "path": None, "service": SERVICE, "wait": "5 min", **keys})


def serving_contract(*drills, url="http://127.0.0.1:1", section=None, gates=(FIRST_TOKEN,), **keys):
    """A key of `section` that is None is taken out."""
    inference = {
        "url": url,
        "model": "scripted",
        "requests": 20,
        "rate": "40 requests/s",
        "arrivals": "even",
        "mix": [{"input": 16, "output": 3}],
        "answers": [{"prompt": "The capital of France?", "contains": "Paris"}],
        "answer_share": "20%",
        "timeout": AMPLE,
        "lag": AMPLE,
        **(section or {}),
    }
    inference = {key: value for key, value in inference.items() if value is not None}
    return contract(*drills, inference=inference, gates=list(gates), **keys)


class Replica:
    """A process, with the commands that a drill kills and restores it by."""

    def __init__(self, folder, name):
        self.pid_file = folder / f"{name}.pid"
        # Bound and not listening, it keeps the port ours while the replica is gone.
        self.keeper = socket.socket()
        self.keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.keeper.bind(("127.0.0.1", 0))
        self.port = self.keeper.getsockname()[1]
        self.metrics = f"http://127.0.0.1:{self.port}/metrics"
        serve = f"{sys.executable} -S {ROOT}/tests/inference/server.py --answer France Paris"
        self.start = f"{serve} --port {self.port} >{name}.url 2>{name}.err & echo $! >{name}.pid"
        self.kill = f"kill -KILL $(cat {name}.pid) && rm {name}.pid {name}.url"
        self.is_up = f"test -s {name}.url"

    def __enter__(self):
        subprocess.run(self.start, shell=True, cwd=self.pid_file.parent, check=True)
        url = self.pid_file.with_suffix(".url")
        wait_for(lambda: url.exists() and url.read_text())
        return self

    def __exit__(self, *_):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int(self.pid_file.read_text()), signal.SIGKILL)
        self.keeper.close()


class Relay(socketserver.BaseRequestHandler):
    """One request to the next replica, dead or not."""

    def handle(self):
        address = ("127.0.0.1", next(self.server.ports))
        with contextlib.suppress(OSError), socket.create_connection(address) as replica:
            other = {self.request: replica, replica: self.request}
            fresh = set(other)
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source in fresh:
                    data = data.replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
                    fresh.remove(source)
                other[source].sendall(data)


class Balancer(socketserver.ThreadingTCPServer):
    request_queue_size = 1024
    daemon_threads = True

    def __init__(self, *replicas):
        super().__init__(("127.0.0.1", 0), Relay)
        self.ports = itertools.cycle([replica.port for replica in replicas])
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)
