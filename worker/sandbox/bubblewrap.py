"""The bubblewrap command: no network, no environment, a read-only system and a scratch space of fixed size."""

from __future__ import annotations

import functools
import glob
import os
import shutil
import subprocess
import sys
from pathlib import Path

from worker.limits import Limits
from worker.sandbox.equipment import EVERY_GPU, Equipment

PROBE = "/gradmend/probe"
SOURCE = "/gradmend/source"
SCRATCH = "/scratch"
DATASETS = "/gradmend/datasets"
WEIGHTS = "/gradmend/weights"
WRITABLE = ("/", "/tmp", "/dev/shm")

_NOBODY = "65534"
_SMALL_TMPFS_SHARE = 4  # /tmp and /dev/shm each get this fraction of the disk cap
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_CONFIGURATION = ("/etc/ld.so.cache", "/etc/alternatives", "/etc/fonts", "/etc/localtime", "/sys/devices/system")
_SHARED_BY_GPUS = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")


def gpu_devices(gpu: str | None, present: list[str]) -> list[str]:
    """Of the `present` device files, those that a job with this GPU may open."""
    if gpu in (None, EVERY_GPU):
        return present if gpu else []
    return [device for device in present if device in (f"/dev/nvidia{gpu}", *_SHARED_BY_GPUS)]


def command(limits: Limits, equipment: Equipment, mounts: dict[Path, str], environment: dict[str, str]) -> list[str]:
    words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"]
    words += ["--cap-drop", "ALL", "--uid", _NOBODY, "--gid", _NOBODY, "--hostname", "sandbox", "--clearenv"]
    if _can_forbid_namespaces():  # in one of its own, a script could mount a tmpfs of any size
        words.append("--disable-userns")
    disk = limits.disk_mb << 20
    # The root itself is the scratch space, so that a script's absolute output paths work.
    words += ["--size", str(disk), "--tmpfs", "/", "--dir", SCRATCH, "--proc", "/proc", "--dev", "/dev"]
    for folder in WRITABLE[1:]:
        words += ["--size", str(disk // _SMALL_TMPFS_SHARE), "--tmpfs", folder]
    for folder in _SYSTEM:
        words += (
            ["--symlink", os.readlink(folder), folder] if os.path.islink(folder) else ["--ro-bind-try", folder, folder]
        )
    for folder in (*_CONFIGURATION, *equipment.python.folders):
        words += ["--ro-bind-try", folder, folder]
    if devices := gpu_devices(equipment.gpu, glob.glob("/dev/nvidia*")):
        words += ["--ro-bind", "/sys", "/sys"]  # CUDA fails to start without it
        for device in devices:
            words += ["--dev-bind", device, device]
    for outside, inside in mounts.items():
        words += ["--ro-bind", str(outside), inside]
    for name, value in environment.items():
        words += ["--setenv", name, value]
    return [*words, "--remount-ro", "/dev", "--chdir", SCRATCH]


@functools.cache
def _can_forbid_namespaces() -> bool:
    """It takes bubblewrap 0.8, and a /proc/sys that can be written."""
    words = [shutil.which("bwrap") or "bwrap", "--unshare-user", "--disable-userns", "--ro-bind", "/", "/", "true"]
    return subprocess.run(words, capture_output=True).returncode == 0


@functools.cache
def sandbox_problem() -> str | None:
    """Why bubblewrap cannot be used here, and how to get it; None if it works."""
    if shutil.which("bwrap") is None:
        return "bubblewrap is not installed (Linux only; on Debian or Ubuntu: sudo apt-get install bubblewrap)"
    words = [*command(Limits(), Equipment(), {}, {}), sys.executable, "-S", "-c", ""]
    trial = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if trial.returncode:
        return (
            f"bubblewrap cannot start ({trial.stderr.strip()}); it needs version 0.7 or later "
            "and unprivileged user namespaces, which Docker and Ubuntu 24.04 restrict"
        )
    return None
