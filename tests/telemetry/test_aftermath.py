"""The logs of a node that has come back, from trees and programs that the tests write."""

import os
import time

import pytest

OLD = "0a1b2c3d-0000-4000-8000-00000000abcd"
PANIC = "Kernel panic - not syncing: Fatal exception"
XID = "NVRM: Xid (PCI:0000:19:00): {}, pid=1, name=x"


def look(sd, *args, env=None):
    raw = sd("probe", "aftermath", "--raw", f"--boot-id={OLD}", *args, env=env, status=0).stdout
    (run,) = sd.parse(sd.write("raw", raw))
    assert run["status"] == "ok" and all(f["severity"] != "P1" for f in run["findings"])
    return run


def texts(run, severity):
    return "\n".join(f["text"] for f in run["findings"] if f["severity"] == severity)


def programs(sd, **scripts):
    for name, script in {"sudo": 'shift; exec "$@"', **scripts}.items():
        (sd.folder / sd.write(f"bin/{name}", f"#!/bin/sh\n{script}\n")).chmod(0o755)
    return {"PATH": f"{sd.folder}/bin:{os.environ['PATH']}"}


def test_syslog_and_pstore_are_read_as_far_as_they_bear_on_this_loss(sd):
    sd.write("root/proc/uptime", "90.0 1.0")
    sd.write("root/proc/sys/kernel/random/boot_id", "f" * 32)
    sd.write("root/sys/fs/pstore/dmesg-efi-1", f"Panic#1 Part1\n<0>[  99.000000] {PANIC}\n")
    old = sd.write("root/var/lib/systemd/pstore/7/dmesg.txt", "watchdog: BUG: soft lockup\n")
    os.utime(sd.folder / old, (1e9, 1e9))
    log = [
        f"Mar  1 01:00:00 a kernel: [ 1.000000] {XID.format(48)}",
        f"Mar  1 11:50:00 a kernel: [ 9.000000] {XID.format(79)}",
        "\0\0\0Mar  1 12:00:00 a kernel: [ 0.000000] Linux version 6.8.0",
        f"Mar  1 12:00:09 a kernel: [ 9.000000] {XID.format(95)}",
    ]
    sd.write("root/var/log/kern.log", "\n".join(log))
    run = look(sd, "--root=root", "--sudo")
    found = texts(run, "P2")
    assert "Xid 79" in found and "a kernel panic" in found and len(found.splitlines()) == 2
    assert [each["value"] for each in run["measurements"]] == [1, 90]
    asked = [f["text"] for f in run["findings"] if "administrator" in f["text"]]
    assert OLD.replace("-", "") in asked[0] and "sel elist" in asked[1]


@pytest.mark.parametrize("form", ["%m/%d/%Y | %H:%M:%S", "%m/%d/%y | %I:%M:%S %p UTC"])
def test_the_bmcs_events_are_dated_by_its_own_clock(sd, form):
    now = 1_500_000_000
    events = [
        (400 * 86400, "Processor CPU0 | Thermal Trip | Asserted"),
        (60, "Power Supply PS1 Status | Power Supply AC lost | Asserted"),
        (50, "Power Supply PS2 Status | Presence detected | Asserted"),
        (40, "Temperature Inlet | Upper Critical going high | Deasserted | Reading 30"),
    ]
    lines = [f"  1 | {time.strftime(form, time.gmtime(now - ago))} | {e}" for ago, e in events]
    sd.write(
        "events", "\n".join([*lines, "5 |  Pre-Init  |0000000012| Processor | IERR | Asserted"])
    )
    sd.write("now", time.strftime(form.replace("| ", ""), time.gmtime(now)))
    env = programs(
        sd,
        ipmitool='echo "$*" >> ran; case "$*" in *elist*) cat events;; *) cat now;; esac',
        journalctl=f"echo '1000.000000 a kernel: {PANIC}'\n"
        'echo "$(date +%s).000000 a kernel: mce: CPU 3: Machine Check Exception: 5"',
    )
    assert "it needs --sudo" in texts(look(sd, env=env), "P3")
    assert not (sd.folder / "ran").exists()
    run = look(sd, "--sudo", env=env)
    first, second = texts(run, "P2").splitlines()
    assert "journal shows a machine check" in first and "a power event" in second
    assert "a machine check, of unknown date" in texts(run, "P3")


def test_a_look_that_is_cut_short_holds_nothing(sd):
    (run,) = sd.parse(sd.write("raw", '{"shakedown": "aftermath", "version": 1}\n{"source": "b'))
    assert run["status"] == "ok" and "cut short" in texts(run, "P3")


@pytest.mark.parametrize("words", [[], ["--boot-id=-1"]])
def test_it_needs_a_boot_id(sd, words):
    assert "--boot-id" in sd("probe", "aftermath", *words, status=2).stderr
