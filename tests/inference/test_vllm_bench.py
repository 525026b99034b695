"""The results of `vllm bench serve`: saved as JSON, and printed."""

import gzip
import json

import pytest

from recorded import corpus_facts, measured, read_corpus

SAVED = {
    "date": "20270102-030405",
    "endpoint_type": "openai",
    "model_id": "our/70b",
    "tokenizer_id": "our/70b",
    "num_prompts": 2000,
    "request_rate": 20.0,
    "burstiness": 1.0,
    "max_concurrency": None,
    "duration": 100.004,
    "completed": 1990,
    "failed": 10,
    "total_input_tokens": 199000,
    "total_output_tokens": 19900,
    "request_throughput": 19.9,
    "request_goodput": None,
    "output_throughput": 199.0,
    "total_token_throughput": 2189.0,
    "mean_ttft_ms": 110.0,
    "median_ttft_ms": 100.0,
    "std_ttft_ms": 30.0,
    "p99_ttft_ms": 190.0,
    "p99.9_ttft_ms": 250.0,
    "mean_tpot_ms": 20.0,
    "p99_tpot_ms": 25.0,
    "mean_itl_ms": 20.0,
    "p99_itl_ms": 40.0,
    "mean_e2el_ms": 290.0,
    "median_e2el_ms": 280.0,
}
ABOVE = """\
Namespace(subparser='bench', seed=0, num_prompts=2000, served_model_name=None, model='our/70b')
Starting initial single prompt test run...
Starting main benchmark run...
Traffic request rate: 20.0
Burstiness factor: 1.0 (Poisson process)
Maximum request concurrency: None
"""
TABLE = """\
============ Serving Benchmark Result ============
Successful requests:                     1990
Failed requests:                         10
Request rate configured (RPS):           20.00
Benchmark duration (s):                  100.00
Total input tokens:                      199000
Total generated tokens:                  19900
Request throughput (req/s):              19.90
Output token throughput (tok/s):         199.00
Peak output token throughput (tok/s):    400.00
Total token throughput (tok/s):          2189.00
---------------Time to First Token----------------
Mean TTFT (ms):                          110.00
Median TTFT (ms):                        100.00
P50 TTFT (ms):                           100.00
P99 TTFT (ms):                           190.00
P99.9 TTFT (ms):                         250.00
-----Time per Output Token (excl. 1st token)------
Mean TPOT (ms):                          20.00
P99 TPOT (ms):                           25.00
---------------Inter-token Latency----------------
Mean ITL (ms):                           20.00
P99 ITL (ms):                            40.00
----------------End-to-end Latency----------------
Mean E2EL (ms):                          290.00
Median E2EL (ms):                        280.00
==================================================
"""
OLD_TABLE = "".join(
    line.replace("Total token", "Total Token")
    for line in TABLE.splitlines(keepends=True)
    if not line.startswith(("Failed", "Request rate", "Peak"))
)
FIRST_TOKEN = "metric: inference.ttft, where: {percentile: 99}, max: 200 ms"
COMPLETION = "metric: inference.completion, min: 99.5%"


def saved(**changes):
    return json.dumps(SAVED | changes)


def all_of(count, **changes):
    return saved(num_prompts=count, completed=count, failed=0, **changes)


def read(sd, text):
    (run,) = sd.parse(sd.write("result", text))
    assert run["format"] == "vllm-bench"
    return run


def figures(run):
    return [(each["metric"], each["labels"], each["value"]) for each in run["measurements"]]


def judge(sd, gate, *texts):
    contract = sd.write("contract.yaml", f"version: 1\ngates:\n  - {{id: g, {gate}}}\n")
    files = [sd.write(f"result{index}", text) for index, text in enumerate(texts)]
    return sd.judge("--contract", contract, *files)


def test_a_saved_result(sd):
    run = read(sd, saved())
    assert run["status"] == "ok"
    assert run["facts"] == {"tool": "vllm-bench", "model": "our/70b", "rate": "20", "loop": "open"}
    assert {
        (metric.removeprefix("inference."), labels.get("percentile")): value
        for metric, labels, value in figures(run)
    } == {
        ("offered", None): 2000,
        ("completed", None): 1990,
        ("failed", None): 10,
        ("completion", None): 99.5,
        ("offered_rate", None): 20,
        ("request_rate", None): 19.9,
        ("throughput", None): 199,
        ("total_throughput", None): 2189,
        ("ttft_mean", None): 110,
        ("ttft", 50): 100,
        ("ttft", 99): 190,
        ("ttft", 99.9): 250,
        ("tpot_mean", None): 20,
        ("tpot", 99): 25,
        ("itl_mean", None): 20,
        ("itl", 99): 40,
        ("latency_mean", None): 290,
        ("latency", 50): 280,
    }
    assert "10 of 2000 requests failed" in run["findings"][0]["text"]


VARIANTS = {
    "indented": json.dumps(SAVED, indent=2),
    "no count of failures": json.dumps({k: v for k, v in SAVED.items() if k != "failed"}),
    "Python's numbers": saved(burstiness=float("inf"), std_itl_ms=float("nan")),
    "odd replies": saved(generated_texts=["\0", '": NaN', TABLE]),
    "gzip": gzip.compress(saved().encode()),
    "table": ABOVE + TABLE,
    "old table": ABOVE + OLD_TABLE,
    "padded, with CRLF": (ABOVE + TABLE).replace("\n", "   \r\n"),
    "from a pod": "".join(f"[pod/a/b] {line}\n" for line in (ABOVE + TABLE).splitlines()),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_form_gives_the_same(sd, name):
    run, plain = read(sd, VARIANTS[name]), read(sd, saved())
    assert (run["status"], run["facts"], figures(run)) == ("ok", plain["facts"], figures(plain))


def test_appended_results_and_several_tables_are_runs_of_their_own(sd):
    runs = sd.parse(sd.write("results", saved() + "\n" + saved(request_rate=0.125)))
    assert [run["facts"]["rate"] for run in runs] == ["20", "0.125"]
    runs = sd.parse(sd.write("log", ABOVE + ABOVE + TABLE + OLD_TABLE))
    assert [run["status"] for run in runs] == ["incomplete", "ok", "ok"]
    assert [measured(run, "inference.offered") for run in runs] == [[], [2000], [None]]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (saved(), "accept"),
        (saved(completed=1989, failed=11), "reject"),
        (saved(completed=1989, failed=0), "reject"),
        (saved(completed=0, failed=2000), "hold"),
        (saved(completed=2001, failed=0), "hold"),
        (saved(completed="many"), "hold"),
        (TABLE, "accept"),
        (OLD_TABLE, "hold"),
        (ABOVE.replace("2000", "2100") + OLD_TABLE, "reject"),
    ],
    ids=range(9),
)
def test_completion_is_of_all_that_were_offered(sd, text, verdict):
    assert judge(sd, COMPLETION, text)["verdict"] == verdict


def test_a_thin_tail_is_shown_and_neither_passes_nor_fails(sd):
    assert judge(sd, FIRST_TOKEN, all_of(1000))["verdict"] == "accept"
    assert judge(sd, FIRST_TOKEN, all_of(1000, p99_ttft_ms=201))["verdict"] == "reject"
    for ms in (190, 201):
        assert measured(read(sd, all_of(999, p99_ttft_ms=ms)), "inference.ttft")[1] == ms
        gate = judge(sd, FIRST_TOKEN, all_of(999, p99_ttft_ms=ms))["gate"]["g"]
        assert gate["state"] == "not-tested"
        assert "999 samples leave fewer than 10" in gate["reasons"][0]["reason"]
    median = "metric: inference.ttft, where: {percentile: 50}, max: 1 s"
    assert [judge(sd, median, all_of(n))["verdict"] for n in (4, 5)] == ["hold", "accept"]
    finest = "metric: inference.ttft, where: {percentile: 99.9}, max: 1 s"
    assert [judge(sd, finest, all_of(n))["verdict"] for n in (9999, 10000)] == ["hold", "accept"]


def test_a_thin_tail_does_not_pass_by_way_of_a_folders_table(sd):
    judge(sd, FIRST_TOKEN, all_of(999))
    sd("import", "--contract", "contract.yaml", "--out", "evidence", "result0")
    (table,) = sd.folder.glob("evidence/*/*/metrics.csv")
    gate = sd.judge("--contract", "contract.yaml", table)["gate"]["g"]
    assert "999 samples" in gate["reasons"][0]["reason"]


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "accept"),
        ({"total_output_tokens": 1099}, "hold"),
        ({"mean_itl_ms": 40.0}, "hold"),  # two tokens a chunk
        ({"output_lens": [11] * 100, "itls": [[0.02] * 10] * 100}, "accept"),
        ({"output_lens": [11] * 100, "itls": [[0.02] * 9] * 100}, "hold"),
    ],
)
def test_the_samples_between_tokens_are_the_gaps_between_chunks(sd, changes, verdict):
    text = all_of(100, **{"total_output_tokens": 1100} | changes)
    gate = "metric: inference.itl, where: {percentile: 99}, max: 50 ms"
    assert judge(sd, gate, text)["verdict"] == verdict


def test_a_median_that_may_be_the_mean_holds(sd):
    gate = "metric: inference.latency, where: {percentile: 50}, max: 1 s"
    assert judge(sd, gate, saved(best_of=1))["verdict"] == "hold"
    assert judge(sd, gate, saved(best_of=1, p50_e2el_ms=280))["verdict"] == "accept"


@pytest.mark.parametrize(
    "text",
    [
        saved(max_concurrency=8),
        saved(request_rate="inf"),
        ABOVE.replace("concurrency: None", "concurrency: 8") + TABLE,
        ABOVE.replace("20.0", "inf") + OLD_TABLE,
    ],
    ids=range(4),
)
def test_a_closed_loop_is_named_and_claims_no_rate(sd, text):
    run = read(sd, text)
    assert run["facts"]["loop"] == "closed"
    assert measured(run, "inference.offered_rate") == []
    assert run["findings"][0]["severity"] == "P3"
    gate = "metric: inference.ttft, where: {percentile: 99, loop: open}, max: 200 ms"
    assert judge(sd, gate, text)["verdict"] == "hold"
    held = judge(sd, FIRST_TOKEN, text)["gate"]["g"]
    assert held["state"] == "not-tested" and "closed loop" in str(held)
    assert judge(sd, gate.replace("open", "closed"), text)["verdict"] == "accept"
    assert judge(sd, "metric: inference.throughput, min: 1 tokens/s", text)["verdict"] == "accept"


@pytest.mark.parametrize(("failed", "verdict"), [(20, "accept"), (21, "hold")])
def test_failed_requests_may_be_the_percentile(sd, failed, verdict):
    text = saved(completed=2000 - failed, failed=failed)
    assert judge(sd, FIRST_TOKEN, text)["verdict"] == verdict


def test_a_ramp_is_open_and_has_no_one_rate(sd):
    run = read(sd, saved(request_rate="inf", ramp_up_strategy="linear"))
    assert (run["facts"]["loop"], run["facts"].get("rate")) == ("open", None)


def test_a_table_and_its_json_are_one_repeat(sd):
    twice = FIRST_TOKEN + ", repeats: 2"
    assert judge(sd, twice, saved(), ABOVE + TABLE)["verdict"] == "hold"
    assert (
        judge(sd, twice, saved(duration=101, p99_ttft_ms=9), ABOVE + TABLE)["verdict"] == "accept"
    )


@pytest.mark.parametrize("text", [saved(), ABOVE + TABLE[:-50]], ids=["json", "table"])
def test_a_cut_is_never_ok(sd, text):
    ends = range(text.index("Traffic" if "Traffic" in text else "tokenizer_id"), len(text), 23)
    runs = sd.parse(*(sd.write(f"cut{end}", text[:end]) for end in ends))
    assert [run["status"] for run in runs] == ["incomplete"] * len(ends)


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace("190.00", "19O.00"),
        TABLE.replace("19900\n", "[result]\n"),
        TABLE.replace("Total input", "Successful requests: 7\nTotal input"),
        saved(p99_ttft_ms=-1),
    ],
    ids=range(4),
)
def test_a_garbled_figure_makes_it_incomplete(sd, text):
    assert read(sd, text)["status"] == "incomplete"


def test_it_stands_in_for_no_agreed_traffic(sd):
    section = (
        "inference: {url: 'http://127.0.0.1:1', model: m, requests: 2000, rate: 20 requests/s}"
    )
    contract = sd.write("contract.yaml", f"version: 1\n{section}\n")
    gate = sd.judge("--contract", contract, sd.write("result", saved()))["gate"]
    assert gate["inference-completion"]["state"] == "not-tested"
    assert gate["inference-completion"]["next"] == "shakedown run inference --approve"


def test_sglangs_table_is_not_taken_for_it(sd):
    sd("parse", sd.write("log", OLD_TABLE.replace("Succ", "Backend:  sglang\nSucc")), status=2)


def test_the_corpus(sd, corpus):
    where = {
        "completed": ("inference.completed", {}),
        "output_throughput": ("inference.throughput", {}),
        "mean_ttft_ms": ("inference.ttft_mean", {}),
        "p99_ttft_ms": ("inference.ttft", {"percentile": 99}),
    }
    recorded, runs = corpus_facts(corpus, "vllm-bench"), read_corpus(sd, corpus, ["vllm-bench"])
    assert recorded and set(runs) == set(recorded)
    for path, facts in recorded.items():
        (run,) = runs[path]
        assert run["status"] == "ok"
        for fact, written in facts.items():
            metric, labels = where[fact]
            assert measured(run, metric, **labels) == [pytest.approx(float(written), rel=1e-12)]
