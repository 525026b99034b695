"""The right results for numbers that would overflow."""

import pytest
import seeds

tcp, drills = seeds.of("test_tcp"), seeds.of("test_drill_reader")


@pytest.mark.parametrize("median, expected", [("42.0", 42), ("1e308", None)])
def test_a_number_beyond_any_measurement_is_no_value(sd, median, expected):
    (run,) = sd.parse(sd.write("log", tcp.CAPTURE.replace("42.0", median)))
    assert [m["value"] for m in run["measurements"] if m["metric"] == "tcp.latency"] == [expected]


@pytest.mark.parametrize("steady, reason", [("1 d", None), ("1e200 s", "steady cannot be 1e200 s")])
def test_a_drills_log_cannot_declare_a_time_that_no_contract_could(sd, steady, reason):
    drills.judge(sd, drills.CONFIRMED + drills.polls("path"), path=drills.REROUTES)
    text = (sd.folder / "d.log").read_text().replace('"steady": "10 s"', f'"steady": "{steady}"')
    run = sd.parse(sd.write("d.log", text))[0]
    assert (run["status"], run.get("reason")) == ("incomplete" if reason else "ok", reason)
