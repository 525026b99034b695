"""What the tests that run a real soak share."""

import contextlib
import json

from shapes import journal, wait_for

# On a machine that other tests load, only a very long soak has a steady rate, or is sure to have
# the samples for a trend.
TIMED = ["soak-deviation", "soak-decline", "soak-straggle", "soak-memory-growth"]
TIMED += ["soak-clock-decline", "soak-ecc-creep"]


def contract(sd, cluster, soak, excused=TIMED, **more):
    exclude = [{"gate": gate, "reason": "a test bed"} for gate in excused]
    whole = {"version": 1, "cluster": cluster, "soak": soak, "exclude": exclude, **more}
    path = sd.folder / sd.write("c.yaml", json.dumps(whole))
    return ["soak", "--approve", "--contract", path, "--out", sd.folder / "ev"]


def stream(sd):
    return "".join(path.read_text() for path in sorted(sd.folder.glob("ev/soak/*/raw/stream.log")))


def legs(sd):
    """The preface of each."""
    lines = stream(sd).split("\n")[:-1]
    return [json.loads(line)["preface"] for line in lines if line.startswith('{"stream": "begin"')]


def is_loaded(sd, leg, lines=1):
    """Whether that leg is the last, and has had so many passes or steps."""
    parts = stream(sd).replace('": ', '":').split('{"stream":"begin"')
    return len(parts) == leg + 1 and parts[-1].count('"pass":') + parts[-1].count('"step"') >= lines


def hold(sd):
    """A setting of the fake NCCL, by which no leg finishes before `held` has been left."""
    return {"hold": sd.folder / sd.write("hold", b"")}


@contextlib.contextmanager
def held(sd):
    wait_for(lambda: (sd.folder / "hold").stat().st_size and legs(sd))
    yield
    (sd.folder / "hold").unlink()


def is_over(sd):
    return '{"stream": "over"' in stream(sd)


def cases(sd):
    return [entry["case"] for entry in journal(sd) if "case" in entry]


def missed(verdict):
    """For each of the soak's gates that is not passed, the nodes that it names."""
    return {
        gate["id"]: {failure["labels"].get("node") for failure in gate["failures"]}
        for gate in verdict["gates"]
        if gate["effect"] != "accept" and "soak" in gate["id"]
    }
