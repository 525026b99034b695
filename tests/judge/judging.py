"""Builds small contracts and tables for the judge's tests."""

BUSBW = "metric: collective.busbw, where: {op: all_reduce, ranks: 16, size: 4 GiB}"
FLOOR = BUSBW + ", min: 440 GB/s"
RATE = "metric: train.throughput"
FOUR_NODES = 'cluster: {nodes: "n[1-4]", gpus_per_node: 2, rails: 2}'
TWO_HOSTS = 'cluster: {nodes: "gpu[001-002]", gpus_per_node: 8}'


def contract(gate, top="", **more):
    """A contract with the gate `g`, and more by id. A gate is the inside of a flow map."""
    gates = [f"  - {{id: {name}, {body}}}" for name, body in {"g": gate, **more}.items()]
    return "\n".join(["version: 1", top, "gates:", *gates]) + "\n"


def row(metric, value, unit="", **labels):
    return {"metric": metric, "value": value, "unit": unit, **labels}


def rates(*values, **labels):
    """Repeats of a training run."""
    return [row("train.throughput", value, "tokens/s", **labels) for value in values]


def fleet(*values, metric="storage.read", unit="GB/s", **labels):
    """One value for each of n1, n2, ..."""
    return [row(metric, v, unit, node=f"n{i}", **labels) for i, v in enumerate(values, 1)]


def busbw(value, **labels):
    usual = {"op": "all_reduce", "ranks": 16, "size": "4 GiB"}
    return row("collective.busbw", value, "GB/s", **{**usual, **labels})


def table(rows):
    columns = list(dict.fromkeys(key for each in rows for key in each))
    lines = [",".join(f'"{each.get(key, "")}"' for key in columns) for each in rows]
    return "\n".join([",".join(columns), *lines]) + "\n"


def arguments(sd, text, *files):
    """Write the contract and the files, each a text or a list of rows."""
    names = [
        sd.write(f"f{i}", file if isinstance(file, str) else table(file))
        for i, file in enumerate(files)
    ]
    return ["--contract", sd.write("c.yaml", text), *names]


def judge(sd, text, *files, args=()):
    return sd.judge(*arguments(sd, text, *files), *args)


def decide(sd, text, *files, args=()):
    return judge(sd, text, *files, args=args)["verdict"]


def reasons(verdict, gate="g"):
    return "\n".join(hold["reason"] for hold in verdict["gate"][gate]["reasons"])


def blamed(verdict, gate="g"):
    return sorted(each["labels"]["node"] for each in verdict["gate"][gate]["failures"])


def waiver(gate="g", expires="2999-01-01", more=""):
    return (
        f"waivers: [{{gate: {gate}, owner: storage team, impact: slower steps, "
        f"remedy: add servers, expires: {expires}{more}}}]"
    )
