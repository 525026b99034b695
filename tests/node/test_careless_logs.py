"""Output that lost its start, or has text before its lines, beside a healthy run."""

import json

import pytest
import test_accelerators_rvs as rvs
from test_gathered_output import COPIES, KERNEL_LOG, OUTPUTS

import diagnostic_logs as diagnostics
import nvidia_outputs as nvidia
import rdma_nodes as rdma
from logs import perftest_log
from runs import read, read_each

XID = "[  900.000000] NVRM: Xid (PCI:0000:19:00): 79, pid=1, GPU has fallen off the bus.\n"
WHOLE = {
    **{name: OUTPUTS[name] for name in ("outline", "xml", "nvlink", "topology", "imex", "dcgm")},
    "link-errors": nvidia.link_errors(),
    "ibstat": OUTPUTS["ibstat"],
    "mlxlink": rdma.mlxlink_text(rdma.link()),
    "nvbandwidth": diagnostics.nvbandwidth(COPIES),
    "rvs": rvs.WHOLE,
}


def behind(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def from_line(words, text):
    return text[text.rfind("\n", 0, text.index(words)) + 1 :]


def all_ok(sd, texts):
    return [bool(runs) and all(r["status"] == "ok" for r in runs) for runs in read_each(sd, texts)]


def test_a_run_behind_an_unknown_prefix_is_not_passed_over(sd):
    whole = [*WHOLE.values(), OUTPUTS["mlxlink"], OUTPUTS["nvbandwidth"], perftest_log()]
    assert all(all_ok(sd, [text + text for text in whole] + ["".join(whole)]))
    assert not any(all_ok(sd, [text + behind("[12:00:01] ", text) for text in whole]))
    assert not any(all_ok(sd, [behind("> ", text) + text for text in whole]))


def test_a_run_that_lost_its_start_is_not_passed_over(sd):
    starts = {
        "outline": "Remapped Rows",
        "xml": "<remapped_rows>",
        "nvlink": "Link 5",
        "link-errors": "Link 5",
        "topology": "GPU1\tNV18",
        "imex": "Node #2",
        "dcgm": '"results"',
        "mlxlink": "Troubleshooting",
        "nvbandwidth": "memcpy CE",
    }
    texts = [from_line(words, WHOLE[name]) + WHOLE[name] for name, words in starts.items()]
    texts.append(WHOLE["outline"] + from_line("Remapped Rows", nvidia.outline(gpus=(1,))))
    assert not any(all_ok(sd, texts))


def test_a_failure_outside_its_run_is_not_passed_over(sd):
    tests = diagnostics.outcomes()
    new, old = diagnostics.dcgm4_table(tests), diagnostics.dcgm3_table(tests)
    failed = diagnostics.dcgm4_table(diagnostics.outcomes(memory="Fail"))
    row = f"| {'Inforom':25} | Pass"
    burn = diagnostics.gpu_burn()
    texts = [
        new + from_line("GPU1: Fail", failed),
        new + behind("> ", failed),
        old.replace(row, "waiting..." + row.replace("Pass", "Fail")),
        burn + "\tGPU 1: FAULTY\n",
        "burn.log:\tGPU 1: FAULTY\n" + burn,
        perftest_log(sizes=(4096, 65536)).replace(" 65536", "waiting... 65536"),
    ]
    assert not any(all_ok(sd, texts))
    remarks = [
        new + "Summary\n| lint | Fail |\n" + from_line("GPU1: Pass", new),
        burn + "+ grep -c ': FAULTY' burn.log\n\tGPU 1: OK\n",
        perftest_log(sizes=(4096, 65536)).replace(" 65536", "CPU at 2100.0 != 3400.0\n 65536"),
    ]
    assert all(all_ok(sd, remarks))


def test_an_xid_counts_behind_a_files_name(sd):
    gate = {"metric": "xid.faults", "each": "node", "max": 0}
    assert diagnostics.judge(sd, "old.txt:" + XID + KERNEL_LOG, gate)["verdict"] == "reject"
    assert diagnostics.judge(sd, f"See `{XID[:-1]}`\n" + KERNEL_LOG, gate)["verdict"] == "accept"


def test_a_lost_gpu_counts_behind_a_scripts_words(sd):
    lines = ["ERROR: " + nvidia.NO_HANDLE, "+ grep 'Unable to determine the device handle for '\n"]
    each = read_each(sd, [nvidia.outline() + line for line in lines])
    assert [[run["status"] for run in runs] for runs in each] == [["ok", "failed"], ["ok"]]


def test_the_stray_line_is_cited(sd):
    _, stray = read(sd, WHOLE["xml"] + "</nvidia_smi_log>\n")
    assert stray["reason_line"] == WHOLE["xml"].count("\n") + 1
    assert "has lost its start" in stray["reason"]


def dcgm4(serial):
    document = diagnostics.dcgm4_document(diagnostics.outcomes())
    document["entity_groups"][0]["entities"][0]["serial_num"] = serial
    return diagnostics.styled(document)


def dcgm3(serial):
    document = json.loads(diagnostics.dcgm3_json(diagnostics.outcomes()))
    return diagnostics.styled(document | {"GPU Device Serials": {"0": serial}})


def nvlink(serial):
    return nvidia.link_states().replace("fake", serial)


def lspci(serial):
    return "".join(
        f"0000:1{gpu}:00.0 3D controller: NVIDIA Corporation GH100 (rev a1)\n"
        f"\tCapabilities: [100 v1] Device Serial Number 0{gpu}-{serial}\n\n"
        for gpu in range(2)
    )


@pytest.mark.parametrize(
    ("output", "gate"),
    [
        (nvlink, {"metric": "gpu.links_active", "each": "gpu", "min": 18}),
        (dcgm4, diagnostics.SUITE),
        (dcgm3, diagnostics.SUITE),
        (lspci, {"metric": "gpu.pci_count", "each": "node", "min": 2}),
    ],
)
def test_serials_tell_a_like_node_from_a_copy(sd, output, gate):
    options = ["--contract", diagnostics.contract(sd, gate, nodes="n[1-2]"), "--label-from"]
    for serial, verdict in (("22", "accept"), ("11", "hold")):
        files = [sd.write("n1/log", output("11")), sd.write("n2/log", output(serial))]
        assert sd.judge(*options, "{node}/log", *files)["verdict"] == verdict


def test_one_machine_does_not_stand_for_two_nodes(sd):
    def dump(node, machine, temperature):
        text = nvidia.outline(gpu_temp=f"{temperature} C")
        return sd.write(
            node, text.replace("GPU-fake-", f"GPU-{machine * 8}-1a2b-3c4d-5e6f-{'7' * 11}")
        )

    def add(node, *args):
        sd("import", "ev", "--contract", "c.yaml", "--set", f"node={node}", dump(node, *args))
        return sd.judge("ev")

    gate = {"id": "remap", "metric": "gpu.remap_failed", "each": "gpu", "max": 0}
    cluster = {"nodes": "gpu[001-002]", "gpus_per_node": 2}
    sd.write("c.yaml", json.dumps({"version": 1, "cluster": cluster, "gates": [gate]}))
    add("gpu001", "a", 41)
    verdict = add("gpu002", "a", 44)
    assert (verdict["verdict"], verdict["gate"]["remap"]["state"]) == ("hold", "pass")
    assert "a GPU that gpu001 shows too" in str(verdict["gate"]["evidence:distinct"])
    sd("export", "--public", "ev", "--out", "public.tar.gz", status=0)
    assert sd.judge("public.tar.gz")["gate"]["evidence:distinct"]["state"] == "not-tested"
    sd("note", "ev", "--repair", "--nodes", "gpu002", "It was the wrong log", status=0)
    assert add("gpu002", "b", 45)["verdict"] == "accept"
