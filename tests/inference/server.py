"""A scripted OpenAI-compatible service on loopback. It runs no model.

    with Server({3: Reply(status=429), 5: [Reply(fault="reset"), Reply()]}) as server:
        sd("probe", "inference", "--url", server.url, "--model", MODEL, ...)

It also runs as a process, to be killed: see `python3 server.py --help`.
"""

import argparse
import asyncio
import contextlib
import json
import re
import socket
import ssl
import struct
import subprocess
import threading
import time
from dataclasses import dataclass

MODEL = "scripted"
REQUEST_ID = re.compile(r"shakedown-[^-]+-(w?)(\d+)(?:-(\d+))?")


@dataclass
class Reply:
    """How one attempt is answered. Times are seconds."""

    first: float = 0  # to the first token, or to a status other than 200
    gap: float = 0  # between tokens
    tokens: int | None = None  # by default, as many as were asked for
    text: str | None = None  # in place of a known answer, or of filler
    leak: bool = False  # it repeats the prompts that came before, five letters a token
    status: int = 200
    retry_after: object = None
    # Instead of any answer: hangup. After `after` tokens: reset; stall; cut (the stream ends in
    # good order); drop (the connection closes); error (in the stream); garbled.
    fault: str | None = None
    after: int = 0
    finish: str | None = None  # by default, length; or stop after a text
    usage: bool = True
    done: bool = True  # whether [DONE] comes
    split: int = 0  # write this many bytes at a time
    buffered: bool = False  # hold the whole stream back until its end, as some proxies do
    raw: list | None = None  # pieces of bytes: the whole body, in place of all the above
    content_type: str = "text/event-stream"
    counted: bool = True  # whether it shows in /metrics and in the log


@dataclass
class Request:
    id: str
    index: int | None  # the client's, from its id
    attempt: int  # from 0
    warmup: bool
    path: str
    headers: dict  # by lower-case name
    body: dict
    prompt: str
    time: float  # time.monotonic()
    connection: int


def make_certificate(folder):
    """A certificate for 127.0.0.1 that is its own authority, and its key."""
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=serving"
    pair = str(folder / "serving.pem"), str(folder / "serving.key")
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", pair[0], "-keyout", pair[1]]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    return pair


class Hangup(Exception):
    """The connection is over."""


class Server:
    """`script` maps a request's index to a Reply, or to one for each attempt (the last repeats);
    or it is a function of the Request. What it leaves out, or gives None for, gets `default`.
    `answers` maps a part of a prompt to its reply. With `keys`, any other gets a 401 that echoes
    it. `tls` is from make_certificate(). Beyond `slots` requests at once, the others wait.
    `log` is a file that gets a line for each request. `requests` has all that came."""

    def __init__(
        self,
        script=None,
        default=None,
        answers=None,
        keys=None,
        tls=None,
        slots=1 << 20,
        log=None,
        port=0,
    ):
        self.script, self.default = script or {}, default or Reply()
        self.answers, self.keys, self.tls = answers or {}, keys, tls
        self.slots, self.log, self.port = slots, log, port
        self.requests = []
        self.counts = dict.fromkeys(["stop", "length", "abort", "prompt", "generation"], 0)
        self.running = self.waiting = self.connections = 0

    def __enter__(self):
        self.listener = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        self.port = self.listener.getsockname()[1]
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"
        self.metrics_url = self.url + "/metrics"
        ready = threading.Event()
        self.thread = threading.Thread(target=asyncio.run, args=[self.serve(ready)], daemon=True)
        self.thread.start()
        assert ready.wait(60)
        return self

    def __exit__(self, *_):
        self.loop.call_soon_threadsafe(self.closing.set)
        self.thread.join()

    def wait_for(self, count):
        """Until that many requests have come."""
        deadline = time.monotonic() + 60
        while len(self.requests) < count:
            assert time.monotonic() < deadline, f"only {len(self.requests)} requests came"
            time.sleep(0.01)

    async def serve(self, ready):
        self.loop, self.closing = asyncio.get_running_loop(), asyncio.Event()
        self.free = asyncio.Semaphore(self.slots)
        context = None
        if self.tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self.tls)
        server = await asyncio.start_server(
            self.converse, sock=self.listener, ssl=context, backlog=4096
        )
        ready.set()
        await self.closing.wait()
        server.close()

    async def converse(self, reader, writer):
        self.connections += 1
        connection = self.connections
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            while True:
                await self.exchange(reader, writer, connection)
        except (Hangup, OSError, asyncio.IncompleteReadError):
            writer.close()
        except asyncio.CancelledError:
            writer.transport.abort()
        except BaseException:
            writer.transport.abort()
            raise

    async def exchange(self, reader, writer, connection):
        start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {k.lower(): v.strip() for k, v in (line.split(":", 1) for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        path = start.split()[1]
        if path == "/metrics":
            answer(writer, 200, self.metrics(), {"Content-Type": "text/plain; version=0.0.4"})
        elif path == "/health":
            answer(writer, 200, "")
        elif path not in ("/v1/chat/completions", "/v1/completions"):
            answer(writer, 404, json.dumps({"detail": "Not Found"}))
        else:
            request = read_request(path, headers, json.loads(body), connection)
            self.requests.append(request)
            await self.respond(request, reader, writer)
        await writer.drain()
        if headers.get("connection") == "close":
            raise Hangup

    def choose(self, request):
        key = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.keys is not None and key not in self.keys:
            return Reply(status=401, text=f"Incorrect key provided: {key}")
        if callable(self.script):
            return self.script(request) or self.default
        chosen = None if request.warmup else self.script.get(request.index)
        if isinstance(chosen, list):
            return chosen[min(request.attempt, len(chosen) - 1)]
        return chosen or self.default

    def words(self, request, reply):
        """The tokens of a reply, and its finish."""
        if reply.leak:
            text = " ".join(other.prompt[:400] for other in self.requests[-9:])
            return [text[at : at + 5] for at in range(0, len(text), 5)], "stop"
        known = (text for part, text in self.answers.items() if part in request.prompt)
        text = next(known, None) if reply.text is None else reply.text
        if text is not None:
            return re.findall(r"\s*\S+", text), "stop"
        count = request.body["max_tokens"] if reply.tokens is None else reply.tokens
        return [" word"] * count, "length"

    async def respond(self, request, reader, writer):
        reply = self.choose(request)
        if self.log and reply.counted:
            with open(self.log, "a") as log:
                print(f"INFO Received request chatcmpl-{request.id}: params: ...", file=log)
        if reply.fault == "hangup":
            raise Hangup
        if reply.status != 200 and reply.raw is None:
            await asyncio.sleep(reply.first)
            told = reply.leak or reply.text
            message = "".join(self.words(request, reply)[0]) if told else "scripted refusal"
            more = {} if reply.retry_after is None else {"Retry-After": reply.retry_after}
            error = {"error": {"message": message, "code": reply.status}}
            answer(writer, reply.status, json.dumps(error), more)
            return
        self.waiting += 1
        async with self.free:
            self.waiting -= 1
            self.running += 1
            try:
                await self.stream(request, reply, reader, Body(writer, reply))
            finally:
                self.running -= 1

    async def stream(self, request, reply, reader, body):
        began = self.loop.time()
        if reply.raw is not None:
            for piece in reply.raw:
                await body.send(piece)
                await asyncio.sleep(reply.gap)
            if reply.fault:
                await break_off(reply.fault, reader, body)
            return await body.end()
        words, finish = self.words(request, reply)
        if "messages" in request.body:
            await body.send(event(request, [{"delta": {"role": "assistant", "content": ""}}]))
        for at, word in enumerate(words[: reply.after] if reply.fault else words):
            await asyncio.sleep(began + reply.first + at * reply.gap - self.loop.time())
            await body.send(event(request, [choice(request, word)]))
            self.counts["generation"] += reply.counted
        if reply.fault:
            await break_off(reply.fault, reader, body)
            return await body.end()
        await self.finish(request, reply, body, reply.finish or finish, len(words))

    async def finish(self, request, reply, body, reason, tokens):
        usage = {"prompt_tokens": len(request.prompt.split()), "completion_tokens": tokens}
        if reply.counted:
            self.counts[reason if reason in ("stop", "length") else "abort"] += 1
            self.counts["prompt"] += usage["prompt_tokens"]
        last = event(request, [choice(request, "", reason)])
        if reply.usage and request.body.get("stream_options", {}).get("include_usage"):
            last += event(request, [], usage=usage)
        await body.send(last + (b"data: [DONE]\n\n" if reply.done else b""))
        await body.end()

    def metrics(self):
        model = f'engine="0",model_name="{MODEL}"'
        families = {
            "num_requests_running": [(model, self.running)],
            "num_requests_waiting": [(model, self.waiting)],
            "kv_cache_usage_perc": [(model, self.running / self.slots)],
            "prompt_tokens_total": [(model, self.counts["prompt"])],
            "generation_tokens_total": [(model, self.counts["generation"])],
            "request_success_total": [
                (f'engine="0",finished_reason="{why}",model_name="{MODEL}"', self.counts[why])
                for why in ("stop", "length", "abort")
            ],
        }
        lines = []
        for name, samples in families.items():
            lines.append(f"# TYPE vllm:{name} {'counter' if name.endswith('_total') else 'gauge'}")
            lines += [f"vllm:{name}{{{labels}}} {float(value)}" for labels, value in samples]
        return "\n".join(lines) + "\n"


class Body:
    """A chunked answer."""

    def __init__(self, writer, reply):
        self.writer, self.reply, self.held = writer, reply, b""
        head = f"HTTP/1.1 {reply.status} Scripted\r\nContent-Type: {reply.content_type}\r\n"
        writer.write(f"{head}Transfer-Encoding: chunked\r\n\r\n".encode())

    async def send(self, data):
        if self.reply.buffered:
            self.held += data
            return
        step = self.reply.split or len(data)
        for at in range(0, len(data), step):
            self.writer.write(chunked(data[at : at + step]))
            await self.writer.drain()
            if self.reply.split:
                await asyncio.sleep(0)

    async def end(self):
        self.writer.write((chunked(self.held) if self.held else b"") + chunked(b""))


def chunked(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


async def break_off(fault, reader, body):
    if fault == "error":
        error = {"error": {"message": "scripted failure", "code": 500}}
        await body.send(f"data: {json.dumps(error)}\n\ndata: [DONE]\n\n".encode())
    elif fault == "garbled":
        await body.send(b'data: {"choices": [{"del\n\n')
    elif fault == "reset":
        at_once = struct.pack("ii", 1, 0)
        body.writer.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, at_once
        )
        body.writer.transport.abort()
    elif fault == "stall":
        await reader.read()
    else:
        assert fault in ("cut", "drop"), fault
    if fault in ("reset", "stall", "drop"):
        raise Hangup


def answer(writer, status, text, headers=None):
    data = text.encode()
    headers = {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    writer.write(f"HTTP/1.1 {status} Scripted\r\n{lines}\r\n".encode() + data)


def read_request(path, headers, body, connection):
    name = headers.get("x-request-id", "")
    parts = REQUEST_ID.fullmatch(name)
    return Request(
        id=name,
        index=int(parts[2]) if parts else None,
        attempt=int(parts[3] or 1) - 1 if parts else 0,
        warmup=bool(parts and parts[1]),
        path=path,
        headers=headers,
        body=body,
        prompt=body["messages"][-1]["content"] if "chat" in path else body["prompt"],
        time=time.monotonic(),
        connection=connection,
    )


def choice(request, text, finish=None):
    output = {"delta": {"content": text}} if "messages" in request.body else {"text": text}
    return {"index": 0, **output, "logprobs": None, "finish_reason": finish}


def event(request, choices, **more):
    chunk = {"id": f"chatcmpl-{request.id}", "model": MODEL, "choices": choices, **more}
    return f"data: {json.dumps(chunk)}\n\n".encode()


def main():
    parser = argparse.ArgumentParser(description="Prints its URL, and serves until it is killed.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--first", type=float, default=0, help="seconds to the first token")
    parser.add_argument("--gap", type=float, default=0, help="seconds between tokens")
    parser.add_argument("--slots", type=int, default=1 << 20)
    parser.add_argument("--answer", nargs=2, action="append", metavar=("PROMPT", "REPLY"))
    parser.add_argument("--log")
    args = parser.parse_args()
    options = {"slots": args.slots, "log": args.log, "port": args.port}
    default, answers = Reply(first=args.first, gap=args.gap), dict(args.answer or [])
    with Server(None, default, answers, **options) as server:
        print(server.url, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
