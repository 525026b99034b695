"""The telemetry probe, on a fake NVML and on trees of sysfs that the tests write."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from conftest import EXECUTABLE, SANITIZERS
from fakes import fake, nvml

IB = "root/sys/class/infiniband/mlx5_0/ports/1/"
COMMAND = [str(EXECUTABLE), "probe", "telemetry", "--raw", "--interval=20ms"]


class Stream:
    """Lines as they come; a row becomes a dict by the first line's columns."""

    def __init__(self, process):
        self.process, self.lines = process, []
        self.first = json.loads(process.stdout.readline())

    def until(self, **wanted):
        for text in self.process.stdout:
            kind, *words = text.split()
            if kind in self.first["columns"]:
                numbers = [None if word == "-" else int(word) for word in words]
                names = ["t", kind, *self.first["columns"][kind]]
                assert len(names) == len(numbers)
                line = dict(zip(names, numbers))
            else:
                line = {"ready": True} if kind == "ready" else json.loads(text)
            self.lines.append(line)
            if wanted.items() <= line.items():
                return line
            assert len(self.lines) < 20000, f"no {wanted}"
        raise AssertionError(f"no {wanted} in {self.lines[-20:]}")

    def having(self, **wanted):
        return [line for line in self.lines if wanted.items() <= line.items()]

    def port(self, name):
        return self.having(p=self.having(name=name)[0]["part"])[-1]

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.until(end="telemetry")
        assert self.process.wait(60) == 0


@contextmanager
def sampler(sd, *args, env=None, command=None):
    (sd.folder / "root").mkdir(exist_ok=True)
    with subprocess.Popen(
        command or [*COMMAND, "--root=root", *args],
        cwd=sd.folder,
        env={**os.environ, **SANITIZERS, **(env or nvml(gpus=0))},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            stream = Stream(process)
            stream.until(ready=True)
            yield stream
        finally:
            process.kill()


def put(sd, folder, **files):
    """Each file appears whole, as in sysfs."""
    for name, value in files.items():
        path = sd.folder / sd.write(f"{folder}{name}.new", f"{value}\n")
        path.rename(path.with_suffix(""))


def infiniband(sd):
    put(sd, IB, state="4: ACTIVE", rate="400 Gb/sec (4X NDR)", link_layer="InfiniBand")
    put(sd, IB + "counters/", port_xmit_data=1000000, port_rcv_data=500, link_downed=2)
    put(sd, IB + "counters/", symbol_error=7, port_rcv_errors=3, port_xmit_discards=10)
    put(sd, IB + "counters/", port_xmit_wait=99)
    put(sd, IB + "hw_counters/", packet_seq_err=5, local_ack_timeout_err=1)


def test_each_part_is_sampled_at_once_and_again_when_told_to_stop(sd):
    infiniband(sd)
    sd.write("root/proc/meminfo", "MemTotal: 8192 kB\nMemFree: 1 kB\nMemAvailable: 2048 kB\n")
    put(sd, "root/proc/", uptime="12.5 99.0", **{"sys/kernel/random/boot_id": "b00t"})
    with sampler(
        sd, env=nvml(link_errors=4), command=[*COMMAND[:-1], "--interval=1h", "--root=root"]
    ) as stream:
        assert len(stream.having(g=0) + stream.having(p=0) + stream.having(h=0)) == 3
        stream.stop()
    assert (stream.first["boot_id"], stream.first["uptime"]) == ("b00t", 12.5)
    rows = [stream.having(**part) for part in ({"g": 1}, {"p": 0}, {"h": 0})]
    assert [len(each) for each in rows] == [2, 2, 2]
    assert [list(each[-1].values())[2:] for each in rows] == [
        [1755, 2619, 31, 41, 72, 1, 98, 4, 7, 0, 41 + 2 * 4],
        [1, 400000, 4000, 2, 2, 7, 13, 99, 6],
        [6, None, None],
    ]
    assert stream.having(telemetry="gpu", part=1, uuid="GPU-fake-1", pci="0000:19:00.0")
    assert stream.having(xid="nvml") and not stream.having(telemetry="trouble")


@pytest.mark.parametrize(("generation", "errors"), [(3, 49), (5, 49)])
def test_each_generation_counts_its_links_errors(sd, generation, errors):
    with sampler(sd, env=nvml(generation=generation, link_errors=4)) as stream:
        assert stream.having(g=1)[0]["link_errors"] == errors


def test_the_last_of_36_links_is_watched(sd):
    with sampler(sd, env=nvml(generation=5, links=36, sick_link=35, link_errors=4)) as stream:
        assert stream.having(g=1)[0]["link_errors"] == 41 + 2 * 4


def test_what_an_old_driver_lacks_is_no_trouble(sd):
    with sampler(sd, env=fake("nvml-old")) as stream:
        assert stream.having(g=0, clock=1755, busy=None, link_errors=None)
        assert stream.having(xid="none") and not stream.having(telemetry="trouble")


def test_a_call_that_hangs_silences_nothing_else(sd):
    infiniband(sd)
    with sampler(sd, "--wait=300ms", env=nvml(hang_sampling=1, when="sick")) as stream:
        sd.write("sick", "")
        assert "hangs" in stream.until(telemetry="trouble", gpu=1)["text"]
        for wanted in ({"g": 1, "clock": None}, {"g": 0, "clock": 1755}, {"p": 0}, {"h": 0}):
            stream.until(**wanted)
        stream.stop()
    times = [line["t"] for line in stream.lines if "t" in line]
    assert times == sorted(times)


def test_a_lost_gpu_keeps_its_index(sd):
    with sampler(sd, env=nvml(gpus=3, fallen=1, xid=79, xids=500, when="sick")) as stream:
        sd.write("sick", "")
        stream.until(g=1, clock=None, ecc_corrected=None, link_errors=None)
        stream.until(g=2, clock=1755)
        stream.stop()
    troubles = stream.having(telemetry="trouble")
    assert 1 <= len(troubles) <= 2
    assert all(each["gpu"] == 1 and "GPU is lost" in each["text"] for each in troubles)
    assert len(stream.having(telemetry="xid", part=1, xid=79)) == 10


def test_a_gpu_that_never_answered_is_not_said_to_be_watched(sd):
    with sampler(sd, env=nvml(lost=1)) as stream:
        assert stream.having(g=1, temperature=None) and stream.having(xid="none")


def test_only_new_kernel_lines_are_told_and_a_flood_hides_no_other(sd):
    xid = "4,{0},1000,-;NVRM: Xid (PCI:0000:19:00): {0}, pid=1, name=x\n"
    sd.write("root/dev/kmsg", xid.format(48))
    with sampler(sd) as stream, open(sd.folder / "root/dev/kmsg", "a") as log:
        log.write(xid.format(13) * 100 + "6,9,1000,-;usb 1-1: new device\n" + xid.format(79))
        log.flush()
        assert ": 79," in stream.until(telemetry="kernel", left_out=90)["text"]
    assert len(stream.having(telemetry="kernel")) == 11 and stream.having(xid="kernel")


def test_a_port_tells_when_it_saturates_and_keeps_its_number_when_gone(sd):
    infiniband(sd)
    with sampler(sd) as stream:
        put(sd, IB + "counters/", link_downed=255)
        stream.until(name="mlx5_0/1", saturated=["flaps"])
        put(sd, IB + "counters/", port_rcv_errors="N/A (no PMA)")
        stream.until(p=0, errors=None, bit_errors=7)
        shutil.rmtree(sd.folder / IB)
        stream.until(p=0, up=0, sent=None, flaps=None)


def test_roce_takes_its_interfaces_counters_and_efa_its_own(sd):
    net, efa = "root/sys/class/net/", "root/sys/class/infiniband/efa_0/"
    put(sd, IB, state="4: ACTIVE", link_layer="Ethernet", **{"gid_attrs/ndevs/0": "eth2"})
    put(sd, "root/sys/class/infiniband/mlx5_0/device/net/eth2/", dev_port=0)
    put(sd, net + "eth2/", carrier=1, carrier_changes=7, speed=200000, **{"device/vendor": 1})
    put(sd, net + "eth2/statistics/", rx_crc_errors=4, rx_errors=5, tx_bytes=9000)
    put(sd, net + "idle0/", carrier=0, **{"device/vendor": 1})
    put(sd, net + "dummy0/", carrier=1)
    put(sd, efa, **{"ports/1/state": "4: ACTIVE", "hw_counters/tx_bytes": 5000})
    with sampler(sd) as stream:
        names = [line["name"] for line in stream.having(telemetry="port")]
    assert names == ["efa_0/1", "mlx5_0/1", "eth2"] and stream.having(interface="eth2")
    assert stream.port("efa_0/1")["sent"] == 5
    assert [stream.port("mlx5_0/1")[key] for key in ("flaps", "bit_errors")] == [3, 4]
    assert [stream.port("eth2")[key] for key in ("rate", "sent", "errors")] == [200000, 9, 1]


def test_amd_gpus_are_in_the_order_of_their_addresses(sd):
    for node, bus in enumerate([0x1B, 0x0A, 0x2C]):
        device = f"root/sys/bus/pci/devices/0000:{bus:02x}:00.0/"
        put(sd, device, vendor="0x1002", device="0x74a1", gpu_busy_percent=bus)
        put(sd, device + "hwmon/hwmon3/", temp2_input=61000, power1_input=700000000)
        put(sd, device + "ras/", umc_err_count="ue: 1\nce: 5\nde: 2", gfx_err_count="ue: 0\nce: 1")
        if bus != 0x2C:  # not offered to this process
            properties = f"vendor_id 4098\nlocation_id {bus << 8}\ndomain 0"
            put(sd, f"root/sys/class/kfd/kfd/topology/nodes/{node}/", properties=properties)
    with sampler(sd) as stream:
        assert stream.having(g=0, busy=0x0A, temperature=61, power=700, throttle=None)
        assert stream.having(g=1, busy=0x1B, ecc_corrected=6, ecc_uncorrected=3)
        assert not stream.having(g=2)


def test_the_load_is_what_the_agent_started(sd):
    sd.write(
        "agent",
        """
        import mmap, os, sys
        (told, tell), (held, hold) = os.pipe(), os.pipe()
        if not os.fork():
            os.close(hold)
            own, shared = b"x" * (20 << 20), mmap.mmap(-1, 10 << 20)
            shared.write(own[: 10 << 20])
            os.write(tell, b"!")
            os._exit(len(os.read(held, 1)))
        os.read(told, 1)
        os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:])
        """,
    )
    with sampler(sd, command=[sys.executable, "agent", *COMMAND, "--duration=1ms"]) as stream:
        row = stream.having(h=0)[0]
    assert 30 << 10 <= row["load_memory"] == row["load_total"] < 60 << 10


def test_a_namespaces_own_links_show_a_flap_and_a_slowed_queue(sd):
    if not shutil.which("tc") or subprocess.run(["unshare", "-n", "true"], check=False).returncode:
        pytest.skip("needs root and iproute2")
    setup = """ip link add near type veth peer name far; ip address add 192.0.2.1/24 dev near
    ip link set near up; ip link set far up
    ip neighbour add 192.0.2.2 lladdr 02:00:00:00:00:02 dev near; exec "$@" """
    with sampler(sd, command=["unshare", "-n", "sh", "-ec", setup, "-", *COMMAND]) as stream:
        inside = ["nsenter", "-n", "-t", str(stream.process.pid), "bash", "-ec"]
        assert [line["name"] for line in stream.having(telemetry="port")] == ["near"]
        flaps = stream.port("near")["flaps"]
        slow = """tc qdisc add dev near root tbf rate 80kbit burst 2k limit 100k
        for i in 1 2 3 4 5 6 7 8; do printf %1000s >/dev/udp/192.0.2.2/9; done"""
        subprocess.run([*inside, slow], check=True)
        while not stream.until(p=0)["waits"]:
            pass
        subprocess.run([*inside, "ip link set far down; ip link set far up"], check=True)
        stream.until(p=0, up=1, flaps=flaps + 1)


def test_alone_it_shows_least_median_and_most(sd):
    columns = {"g": ["clock", "throttle", "ecc_corrected"], "p": ["sent", "flaps"]}
    first = {"shakedown": "telemetry", "version": 1, "host": "a", "columns": columns}
    port = {"telemetry": "port", "part": 0, "name": "mlx5_0/1", "saturated": ["flaps"]}
    rows = ["g 0 0 900 1 5", "g 1000 0 1900 4 7", "g 2000 0 1800 64 1", "g 3000 0 - 0 1"]
    rows += ["p 0 0 0 255", "p 1000 0 1000 255", '{"end": "telemetry"}']
    text = "\n".join([json.dumps(first), json.dumps(port), *rows])
    (run,) = sd.parse(sd.write("whole", text))
    found = {
        (each["metric"].split(".")[1], each["labels"].get("statistic")): each.get("value")
        for each in run["measurements"]
    }
    assert run["status"] == "ok"
    assert [found["clock", name] for name in ("least", "median", "most")] == [900, 1800, 1900]
    assert (found["throttle", None], found["ecc_corrected", None]) == (25, 3)
    assert (found["sent", "most"], found["flaps", None]) == (8, None)
    for spoiled in (text.replace("1900 4 7", "1900 4"), text.rsplit("\n", 1)[0]):
        assert sd.parse(sd.write("spoiled", spoiled))[0]["status"] == "incomplete"
    shown = sd("probe", "telemetry", "--duration=20ms", env=nvml(), status=0).stdout
    assert "telemetry.power" in shown
    assert (
        "GPU is lost"
        in sd("probe", "telemetry", "--duration=1ms", env=nvml(lost=1), status=1).stdout
    )


@pytest.mark.parametrize("option", ["--interval=1ms", "--port-interval=soon", "--root=nowhere"])
def test_a_bad_option_is_named(sd, option):
    assert option.split("=")[0] in sd("probe", "telemetry", option, status=2).stderr
