"""Files as people save and paste them, and input at its limits."""

import hashlib
import json
import re

import pytest

from logs import nccl_log

CONTRACT = "version: 1\nname: pod\ngates: [{id: g, metric: site.m, min: 5}]\n"
TABLE = "metric,value,unit\nsite.m,9,\n"


def hosts_of(sd, text):
    plan = json.loads(sd("plan", "--json", "--nodes", "@" + sd.write("hosts", text)).stdout)
    return sorted(set(re.findall(r'"(gpu[^"]*|[^"]*slots[^"]*)"', json.dumps(plan))))


@pytest.mark.parametrize(
    "text",
    [
        "gpu1 slots=8\ngpu2\tslots=8 max_slots=16\n",
        '"gpu1";\n"gpu2";\n',
        "gpu1\u00a0\n\u200bgpu2\n",
        "```text\ngpu1\ngpu2 # spare\n```\n",
    ],
)
def test_a_host_file_names_only_its_hosts(sd, text):
    assert hosts_of(sd, text) == ["gpu1", "gpu2"]


@pytest.mark.parametrize(
    ("line", "cause"), [("gpu3 user=root", "keep only the names"), ("gpu[9-3]", "runs backwards")]
)
def test_a_bad_host_is_named_with_its_line(sd, line, cause):
    said = sd("plan", "--nodes", "@" + sd.write("hosts", f"gpu1\n\n{line}\n"), status=2).stderr
    assert f"hosts:3: host list '{line}'" in said and cause in said


def test_a_contract_and_a_table_may_be_pasted_markdown(sd):
    sd.write("c.yaml", f"```yaml\n{CONTRACT}```\n")
    sd.write("m.md", "```\n| metric | value | unit |\n|:--|--:|---|\n| site.m | 4 | |\n```\n")
    assert sd.judge("--contract", "c.yaml", "m.md")["verdict"] == "reject"


def test_a_topology_loses_no_row_to_a_rack_called_hash_two(sd):
    sd.write("t.csv", "```\nrack,node,leaf\nr1,n1,a\n# moved\n#r1,n9,a\n#2,n2,b\n```\n")
    rows = sd("topology", "t.csv", "--csv", status=0).stdout.splitlines()
    assert rows[1:] == ["n1,,a,r1", "n2,,b,#2"]


def test_a_label_table_may_have_comments_and_loses_no_cell(sd):
    for name in ("a/x.log", "b/x.log"):
        sd.write(name, nccl_log(480.0))
    sd.write("l.csv", "file,batch\n# Monday\nx.log,one\nb/x.log,two\n")
    runs = sd.parse("--labels", "l.csv", "a", "b")
    assert [run["facts"]["batch"] for run in runs] == ["one", "two"]
    sd.write("l.csv", "file,hosts\nx.log,n1,n2\n")
    said = sd("parse", "--labels", "l.csv", "a", status=2).stderr
    assert "l.csv:2: cell 3 ('n2') has no column name" in said


def test_two_thousand_tokens_are_not_taken_for_two(sd):
    trace = b"time;input;output\n0,5;2.000;64\n"
    pin = f"{{file: {sd.write('t.csv', trace)}, sha256: {hashlib.sha256(trace).hexdigest()}}}"
    sd.write(
        "c.yaml", CONTRACT + f"inference: {{url: 'http://127.0.0.1:1', model: m, trace: {pin}}}"
    )
    said = sd("run", "inference", "--contract", "c.yaml", "--dry-run", status=2).stderr
    assert "t.csv:2: `input`" in said and "'2.000'; write it with digits alone" in said


def wide_table(sd, columns, name_length):
    names = "".join(f",k{n:0{name_length}}" for n in range(columns - 3))
    return sd.write("wide.csv", f"metric,value,unit{names}\nsite.m,1,{',' * (columns - 3)}\n")


def test_a_failure_in_a_wide_table_is_not_passed_over(sd):
    good = ("--contract", sd.write("c.yaml", CONTRACT), sd.write("good.csv", TABLE))
    assert sd.judge(*good, wide_table(sd, 256, 100))["verdict"] == "reject"
    said = sd("judge", *good, wide_table(sd, 257, 3), status=2).stderr
    assert "wide.csv:1: more than the limit of 256 columns" in said


@pytest.mark.lengthy  # and a sanitizer cannot run in so little address space
def test_a_lack_of_memory_is_not_taken_for_a_damaged_journal(sd):
    sd("import", "ev", "--contract", sd.write("c.yaml", CONTRACT), sd.write("m.csv", TABLE))
    journal = sd.folder / "ev/journal.jsonl"
    head = json.loads((sd.folder / "ev/journal.head").read_text())
    entry = {"seq": head["entries"] + 1, "previous": head["sha256"], "type": "command-end"}
    before = journal.read_text() + json.dumps({**entry, "ballast": [{}] * 400_000}) + "\n"
    journal.write_text(before)
    capped = (f"--as={64 << 20}", sd.executable, "note", "ev", "A remark")
    assert sd(*capped, program="prlimit", status=2).stderr == "shakedown: out of memory\n"
    assert journal.read_text() == before
    assert sd.judge("ev")["verdict"] == "accept"
