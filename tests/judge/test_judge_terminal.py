"""The verdict as a person reads it."""

from judging import FLOOR, FOUR_NODES, RATE, arguments, contract, fleet, rates, row, waiver

from logs import nccl_log

READ = "metric: storage.read, min: 1 GB/s"


def assert_in_order(text, *parts):
    text = " ".join(text.split())
    for part in parts:
        assert part in text
        text = text[text.index(part) + len(part) :]


def test_the_decision_leads_and_the_worst_comes_first(sd):
    text = contract(
        RATE + ", min: 10 tokens/s, critical: false",
        f"name: pod\n{FOUR_NODES}\n{waiver()}\nexclude: [{{condition: heat, reason: winter}}]",
        fine="metric: gpu.count, equals: 2",
        gap="metric: gpu.count, equals: 2, each: node",
        slow=READ,
        ecc="metric: gpu.ecc_uncorrected, max: 0",
    )
    rows = [*fleet(1, 0.5), row("gpu.ecc_uncorrected", 1, node="n1"), *rates(9)]
    files = arguments(sd, text, [*rows, row("gpu.count", 2, node="n1")], "Dear buyer,\n")
    out = sd("judge", *files, status=1).stdout
    assert out.startswith("REJECT  pod: 2 failed, 1 not tested, 1 waived, 1 passed\nScope: partial")
    assert_in_order(
        out,
        "FAIL ecc",
        "FAIL slow: storage.read",
        "where node=n2 measured 0.5 GB/s",
        "limit at least 1 GB/s raw f0:3",
        "NOT TESTED gap",
        "missing n[2-4]",
        "WAIVED g",
        "by storage team, until 2999-01-01",
        "Passed fine",
        "heat: winter",
        "not recognised f1",
    )


def test_a_hold_shows_value_limit_and_the_command_to_ask_for(sd):
    files = arguments(sd, contract(FLOOR + ", transport: rdma"), nccl_log(transport=None))
    out = sd("judge", *files, status=4).stdout
    assert_in_order(out, "HOLD", "measured 480 GB/s", "at least 440 GB/s", "all_reduce_perf")


def test_a_near_miss_does_not_look_like_its_limit(sd):
    out = sd("judge", *arguments(sd, contract(READ), fleet(0.999999999)), status=1).stdout
    assert "0.999999999 GB/s" in out


def test_a_label_cannot_write_to_the_terminal(sd):
    rows = [row("storage.read", 0.5, "GB/s", node="n1\x1b]0;x\x07\x08\x9b\nACCEPT")]
    out = sd("judge", *arguments(sd, contract(READ), rows), status=1).stdout
    assert all(line.isprintable() and not line.startswith("ACCEPT") for line in out.split("\n"))
    assert "node=n1" in out
