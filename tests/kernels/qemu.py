"""Runs a shell script on a given kernel, under QEMU's software emulation."""
import re
import shutil
import subprocess
from pathlib import Path

TIMEOUT_SECONDS = 600
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
cd /tmp
sh /script
(stty raw && tar -c results) </dev/ttyS1 >/dev/ttyS1
poweroff -f
"""


def make_initramfs(path, script, programs):
    """`programs` maps names in the guest's /bin to files. Their libraries come along."""
    root = path.with_suffix(".root")
    for folder in ("bin", "dev", "proc", "sys", "tmp/results"):
        (root / folder).mkdir(parents=True)
    for name, program in {"busybox": shutil.which("busybox"), **programs}.items():
        shutil.copy(program, root / "bin" / name)
        listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
        for library in map(Path, re.findall(r"(/\S+) \(0x", listing)):
            (root / library.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library.relative_to("/"))
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    with path.open("wb") as archive:
        subprocess.run("find . | busybox cpio -o -H newc -R 0:0", shell=True, cwd=root,
                       stdout=archive, stderr=subprocess.DEVNULL, check=True)
    shutil.rmtree(root)
    return path


def boot(kernel, initramfs, folder, cpus=1):
    """Leaves the console's text in `folder`, beside the `results` folder that the script filled."""
    # With -icount the guest's clock counts instructions, so the host's load changes no result.
    # But Linux then hangs as it starts a second CPU.
    clock = ["-icount", "shift=0,sleep=off"] if cpus == 1 else []
    command = ["qemu-system-x86_64", "-accel", "tcg", *clock, "-cpu", "max",
               "-m", "1024", "-smp", str(cpus), "-nodefaults", "-display", "none", "-no-reboot",
               "-serial", "file:console", "-serial", "file:results.tar",
               "-kernel", kernel, "-initrd", initramfs,
               "-append", "console=ttyS0 quiet panic=-1 mitigations=off"]
    subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, timeout=TIMEOUT_SECONDS,
                   check=True)
