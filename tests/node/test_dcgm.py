"""dcgmi diag and dcgmi dmon."""

import pytest

import diagnostic_logs as made
from diagnostic_logs import SUITE, judge, outcomes
from recorded import measured
from runs import findings, read

LAYOUTS = [made.dcgm4_json, made.dcgm4_table, made.dcgm3_json, made.dcgm3_table]
RESULT = {**SUITE, "metric": "diag.result"}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_a_whole_level_on_every_gpu_passes(sd, layout):
    def verdict(tests):
        return judge(sd, layout(tests), SUITE)["verdict"]

    assert verdict(outcomes(3)) == verdict(outcomes(4)) == "accept"
    assert verdict(outcomes(1)) == verdict(outcomes(2)) == "hold"
    assert verdict(outcomes(3, gpus=(0,))) == "hold"
    assert verdict(outcomes(3, targeted_power="Skip")) == "hold"
    assert verdict(outcomes(3, a_new_test="Skip")) == "hold"
    for absent in (["diagnostic"], ["memory", "pcie"]):
        assert verdict({k: v for k, v in outcomes(3).items() if k not in absent}) == "hold"
    assert verdict(outcomes(3, eud="Fail")) == verdict(outcomes(2, pcie="Fail")) == "reject"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_names_and_outcomes(sd, layout):
    (run,) = read(sd, layout(outcomes(4, memory="Fail", pcie="Skip", memtest="Warn")))
    found = {name: measured(run, "diag.result", test=name) for name in made.LEVELS}
    assert found == dict.fromkeys(made.LEVELS, ["pass", "pass"]) | {
        "memory": ["pass", "fail"],
        "pcie": ["pass", None],
        "eud": [None, None],
        "memtest": ["pass", "warn"],
    }
    assert measured(run, "diag.suite", gpu=1) == ["pass", "fail", "fail", "fail"]
    assert measured(run, "diag.version")[0] in ("3.3.9", "4.4.1")
    assert (run["status"], run["facts"]) == ("failed", {"tool": "dcgm"})
    assert "test memory failed on GPU 1" in findings(run)[0]


def test_a_finding_has_the_message_and_the_error_id(sd):
    tests = outcomes(2, pcie="Fail")
    json, table = read(sd, made.dcgm4_json(tests) + made.dcgm4_table(tests))
    assert findings(table) == [f"DCGM's test pcie failed on GPU 1: {made.WARNING}"]
    assert findings(json) == [findings(table)[0] + " (error 42)"]


def test_a_skipped_test_holds_its_gate_until_where_leaves_it_out(sd):
    log = made.dcgm4_json(outcomes(3))
    gate = judge(sd, log, RESULT)["gate"]["g0"]
    assert gate["state"] == "not-tested"
    assert "the test eud was skipped" in gate["reasons"][0]["reason"]
    narrowed = {**RESULT, "where": {"test": ["software", "diagnostic"]}}
    assert judge(sd, log, narrowed)["verdict"] == "accept"
    gate = judge(sd, made.dcgm4_json(outcomes(1)), narrowed)["gate"]["g0"]
    assert (gate["state"], gate["next"]) == ("not-tested", "dcgmi diag -r 3 -j")


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_a_test_that_fails_while_its_gpus_pass_blames_none_of_them(sd, layout):
    (run,) = read(sd, layout(outcomes(2), pcie="Fail"))
    assert run["status"] == "failed"
    assert measured(run, "diag.result", test="pcie") == ["fail", "pass", "pass"]
    assert measured(run, "diag.suite", level=2) == ["fail", None, None]


def test_a_cpus_result_covers_no_gpu_of_a_test_for_gpus(sd):
    document = made.dcgm4_document(outcomes(2))
    memory = document["DCGM Diagnostic"]["test_categories"][1]["tests"][0]
    memory["results"][1]["entity_group"] = "CPU"
    (run,) = read(sd, made.styled(document))
    assert measured(run, "diag.result", test="memory") == ["pass", None]


@pytest.mark.parametrize("layout", LAYOUTS[2:])
def test_results_that_name_no_gpu_cover_as_many_as_the_log_lists(sd, layout):
    gate = {**SUITE, "where": {"level": 1}}
    assert judge(sd, layout(outcomes(1)), gate)["verdict"] == "accept"
    assert judge(sd, layout(outcomes(1)), gate, gpus_per_node=8)["verdict"] == "hold"


def test_a_cut_table_is_not_closed_by_the_next(sd):
    whole = made.dcgm4_table(outcomes(2)).split("\n", 1)[1]
    cut = whole[: whole.index("| pcie")]
    assert [run["status"] for run in read(sd, cut + whole)] == ["incomplete", "ok"]


def test_iterations_are_repeats(sd):
    gate = {**SUITE, "repeats": 2}
    document = {"Overall Result": "Pass", "iterations": [made.dcgm4_document(outcomes())] * 2}
    table = made.dcgm4_table(outcomes())
    tables = "".join(f"Running iteration {i} of 2...\n{table}" for i in (1, 2))
    assert judge(sd, made.styled(document), gate)["verdict"] == "accept"
    assert judge(sd, tables + "Passed all 2 runs of the diagnostic\n", gate)["verdict"] == "accept"
    assert judge(sd, made.styled(document | {"Overall Result": "Fail"}), SUITE)["verdict"] == "hold"
    assert judge(sd, f"Running iteration 1 of 2...\n{table}", SUITE)["verdict"] == "hold"


@pytest.mark.parametrize(
    ("cause", "status"),
    [("A diag instance is already running", "incomplete"), ("GPU is lost", "failed")],
)
def test_an_error_fails_the_run_only_if_it_is_the_hardwares(sd, cause, status):
    message = f"Error: Unable to complete diagnostic for group 1. Return: (-1) {cause}.\n"
    for text in (message, made.dcgm_error(message)):
        (run,) = read(sd, text)
        assert (run["status"], run["measurements"]) == (status, [])
        assert cause in run["reason"]


def test_figures_are_taken_from_the_information(sd):
    rows = [
        "Stress",
        ("Targeted Power", "Pass - All"),
        ("Info", "GPU 1 max power: 702.5 W average power usage:"),
        ("", " 688.1 W"),
        ("Info", "GPU 0 calculated at approximately 9500.00 gig"),
        ("", "aflops during this test"),
    ]
    (run,) = read(sd, made.table("3.3.9", 2, rows))
    assert measured(run, "diag.power", gpu=1, test="targeted_power") == [688.1]
    assert measured(run, "diag.rate", gpu=0) == pytest.approx([9500 * 2**30 / 1e12])


HEADING = "#Entity   TMPTR  POWER   SMCLK  GPUTL  EDVTL\nID        C      W\n"
DMON = (
    f"{HEADING}GPU 0  N/A  80.5  345  0  0\nGPU 1  31  75.0  345  0  0\nGPU-I 0  99  1  1  1  1\n"
    f"{HEADING}GPU 0  71  690.2  1980  100  2\nGPU 1  N/A  N/A  N/A  N/A  N/A\n"
)


def test_dmon_is_summed_up_for_each_gpu(sd):
    (run,) = read(sd, DMON)
    assert (run["status"], run["facts"]) == ("ok", {})
    assert measured(run, "gpu.temperature") == [71, None]
    assert measured(run, "gpu.power") == [690.2, None]
    assert measured(run, "gpu.ecc_uncorrected") == [2, None]
    assert measured(run, "gpu.activity", gpu=0, counter="kernel") == [0.5]
    assert measured(run, "gpu.activity_peak", gpu=0) == [1]


@pytest.mark.parametrize("text", [HEADING, DMON + "GPU 0  95", DMON + "GPU 0  9...  1  1  1  1"])
def test_dmon_without_whole_rows_is_incomplete(sd, text):
    assert read(sd, text)[0]["status"] == "incomplete"


def test_many_messages_of_one_test_do_not_hide_another_that_failed(sd):
    document = made.dcgm4_document(outcomes(memory="Fail", pcie="Fail"))
    tests = document["DCGM Diagnostic"]["test_categories"][1]["tests"]
    first = next(test for test in tests if test["test_summary"]["status"] == "Fail")
    first["results"][-1]["warnings"] = [{"warning": f"Fault {n}"} for n in range(40)]
    [run] = sd.parse(sd.write("d.json", made.styled(document)))
    assert {finding["text"].split()[2] for finding in run["findings"]} == {"memory", "pcie"}
