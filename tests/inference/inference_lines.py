"""Output of the inference probe, as a test would have it."""

import json
from collections import Counter

MS = 1000


def request(first=100, gap=10, chunks=11, **fields):
    """A completed one; `first` and `gap` are milliseconds. A field of None is left out."""
    line = {"lag": 0, "tenant": "a", "input": 128, "output": chunks, "ended": "finish"}
    line |= {"status": 200, "first": round(first * MS), "chunks": chunks, "finish": "length"}
    line |= {"last": round((first + gap * (chunks - 1)) * MS), "gap": round(gap * MS)}
    line |= {"prompt_tokens": 128, "output_tokens": chunks, **fields}
    return {key: value for key, value in line.items() if value is not None}


def lost(ended, status=None, last=1, **fields):
    """One without a finish, and by default without output."""
    line = {"lag": 0, "tenant": "a", "input": 128, "output": 11, "ended": ended, "chunks": 0}
    return line | {"last": last * MS} | ({"status": status} if status else {}) | fields


def lines_of(requests, every=10, blind=0, end="done", **plan):
    """They are due `every` ms. `blind` is microseconds, for each chunk unless it has its own."""
    span = (len(requests) - 1) * every * MS
    plan = {"requests": len(requests), "span": span, "lag": 25 * MS, "job": "replay"} | plan
    plan = {"url": "http://serving.example/v1", "model": "m", "api": "chat"} | plan
    plan = {"traffic": "ab12", "speed": 1, "clients": [], "timeout": 120_000 * MS} | plan
    head = {"shakedown": "inference", "version": 1, "time": "2027-01-01T00:00:00Z"}
    lines = [head | {"host": "login", "plan": plan}, {"inference": "start", "epoch": 10**15}]
    ticks = {}
    for index, given in enumerate(requests):
        line = {"inference": "request", "index": index, "client": 0, "due": index * every * MS}
        line |= given
        gaps, unread = ticks.setdefault(line["due"] // 10**6, (Counter(), Counter()))
        gaps[line.pop("gap", 0)] += max(line["chunks"] - 1, 0)
        unread[line.pop("blind", blind)] += line["chunks"]
        lines.append(line)
    for second, (gaps, unread) in ticks.items():
        tick = {"inference": "tick", "client": 0, "t": second * 10**6 + 999_000, "open": 1}
        lines.append(tick | {"gaps": list((+gaps).items()), "blind": list((+unread).items())})
    return lines + [{"end": end}] * bool(end)


def log_of(sd, lines, name="run.log"):
    return sd.write(name, "".join(json.dumps(line) + "\n" for line in lines))
