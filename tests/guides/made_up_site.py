"""Four nodes behind a stand-in for ssh, and a user with no privilege to log in to them.

Each command gets namespaces of its own: a network with only loopback, a hosts file that has the
nodes there, a made-up /sys and a closed kernel log. So nothing leaves the test, and little of this
machine shows in a verdict. Root does all this as the user `nobody`.
"""

import os
import pwd
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from collective_jobs import nccl
from conftest import EXECUTABLE, ROOT, SANITIZERS
from rdma_nodes import Adapter, write_tree

NODES = [f"gpu00{n}" for n in range(1, 5)]
ENTER = """ip link set lo up && mount --bind "$WORLD/hosts" /etc/hosts &&
mount --bind "$WORLD/sys" /sys && { [ ! -e /dev/kmsg ] || mount --bind "$WORLD/kmsg" /dev/kmsg; } &&
exec setpriv --inh-caps=-all --ambient-caps=-all bash -o pipefail -c "$1"
"""


class Site:
    def __init__(self, top):
        self.top, self.home, self.world = top, top / "home", top / "world"
        for name in ("home", "world", "bin", "lib", "tmp"):
            (top / name).mkdir()
        self.install()
        (self.world / "hosts").write_text(f"127.0.0.1 localhost {' '.join(NODES)}\n")
        (self.world / "kmsg").touch(mode=0)
        write_tree(self.world, [Adapter("mlx5_0", 0)])
        for node in NODES:
            (self.world / f"{node}.boot").write_text(f"{uuid.uuid4()}\n")
            self.set_faults(node)
        self.user = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in [top, *top.rglob("*")]:
                os.lchown(path, nobody.pw_uid, nobody.pw_gid)
        tried = self.shell("ssh -- gpu001 true")
        if tried.returncode:
            pytest.skip(f"this machine gives a user no namespaces: {tried.stderr}")

    def install(self):
        """Copies, since the user may be unable to read the checkout."""
        programs = self.top / "bin"
        libraries = ("nvml", "cuda", "cublas", "nccl", "verbs")
        self.fakes = nccl(
            self.top / "tmp", libraries, memory_mib=2, devices="mlx5_0", network="NET/IB/0/GDRDMA"
        )
        for folder in self.fakes["LD_LIBRARY_PATH"].split(":"):
            shutil.copytree(folder, self.top / "lib", dirs_exist_ok=True)
        self.fakes |= {"LD_LIBRARY_PATH": self.top / "lib", "FAKE_NOTES": self.top / "tmp"}
        shutil.copy(EXECUTABLE, programs / "shakedown")
        shutil.copy(Path(__file__).with_name("ssh"), programs)
        perftest = (ROOT / "tests/fabric/fake_perftest.py").read_text()
        for name in ("ib_write_bw", "ib_write_lat"):
            (programs / name).write_text(f"#!{sys.executable} -IS\n{perftest}")
            (programs / name).chmod(0o755)

    def set_faults(self, node, **faults):
        settings = self.fakes | {f"FAKE_{name.upper()}": value for name, value in faults.items()}
        (self.world / node).write_text("".join(f"{k}='{v}'\n" for k, v in settings.items()))

    def shell(self, line):
        env = {
            **SANITIZERS,
            "PATH": f"{self.top}/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": self.home,
            "TMPDIR": self.top / "tmp",
            "WORLD": self.world,
        }
        apart = ["unshare", "--user", "--map-current-user", "--keep-caps", "--net", "--mount"]
        return subprocess.run(
            [*apart, "sh", "-c", ENTER, "-", line],
            cwd=self.home,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **self.user,
        )
