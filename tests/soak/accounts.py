"""Judges a written stream under a contract that fits it."""

import json

from soak_runs import missed
from streams import Stream

PORT = "mlx5_0/1"
TRAIN = {"storage": "/shared", "checkpoint": {"period": "1 min"}}


def begun(seconds=300, **settings):
    stream = Stream(**settings)
    stream.begin()
    stream.run(seconds)
    return stream


def ended(stream, seconds=320):
    stream.run(seconds)
    stream.finish()
    return stream


def saving(stream, seconds, save_s=lambda now: 2):
    """A training job's steps, with a checkpoint each minute unless that gives None."""
    for _ in range(seconds // 10):
        stream.run(10)
        if stream.now % 60 == 0 and save_s(stream.now):
            save = stream.train("save", step=stream.count, seconds=save_s(stream.now))
            stream.say(stream.leader, stream.train("commit", step=stream.count), save)
    return stream


class Account:
    def __init__(self, sd, *streams, soak=None, cluster=None):
        contract = {
            "version": 1,
            "cluster": {"nodes": "n[1-3]", "gpus_per_node": 2, **(cluster or {})},
            "soak": {"duration": "10 min", "gaps": "1 min", **(soak or {})},
        }
        if contract["soak"].get("load", "collective") != "collective":
            contract["train"] = TRAIN
        self.sd = sd
        self.files = [
            sd.write(f"soak{number}.log", (s if isinstance(s, str) else s.text()).encode())
            for number, s in enumerate(streams)
        ]
        self.whole = sd.judge("--contract", sd.write("c.yaml", json.dumps(contract)), *self.files)
        self.verdict, self.missed = self.whole["verdict"], missed(self.whole)
        self.runs = None

    @property
    def failed(self):
        """The nodes, or None for the load, that each gate with a failure names."""
        return {gate: nodes for gate, nodes in self.missed.items() if nodes}

    def says(self, gate):
        return json.dumps(self.whole["gate"][gate])

    def record(self, metric, **place):
        self.runs = self.runs or self.sd.parse(*self.files)
        [record] = [
            record
            for run in self.runs
            for record in run["measurements"]
            if record["metric"] == f"soak.{metric}"
            and all(str(record["labels"].get(key)) == str(place[key]) for key in place)
        ]
        return record

    def value(self, metric, **place):
        return self.record(metric, **place).get("value")

    def watched_s(self, node):
        return round(3600 * self.value("duration", node=node))
