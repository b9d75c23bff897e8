"""A host file with which the boxes of one user share their guests, since each has a new home."""

import json
import os
import platform
import shutil

import pytest
from harness import CACHE

UNPACKED = CACHE / "guest-kernel"


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def vm_settings(binary, uid):
    """The host file's `vm`. It skips the test where there can be no guest."""
    if platform.machine() != "x86_64" or not (binary.parent / "joulebox-vm").exists():
        pytest.skip("guests need x86-64 and a build without sanitizers")
    if not UNPACKED.is_dir() or not shutil.which("qemu-system-x86_64"):
        pytest.skip("guests need QEMU and a kernel: run scripts/setup guest")
    kernel, cache = binary.parent / "guest-kernel", binary.parent / f"guests-{uid}"
    if not kernel.exists():  # another user may not enter our home
        shutil.copytree(UNPACKED, kernel, symlinks=True, copy_function=link_or_copy)
    cache.mkdir(mode=0o700, exist_ok=True)
    os.chown(cache, uid, -1)
    return {
        "kernel": str(next(kernel.glob("boot/vmlinuz-*"))),
        "modules": str(next(kernel.glob("**/modules.builtin")).parent),
        "cache": str(cache),
    }


def host_file(binary, uid):
    path = binary.parent / f"guests-{uid}.json"
    if not path.exists():
        path.write_text(json.dumps({"format": "joulebox.host/1", "vm": vm_settings(binary, uid)}))
        path.chmod(0o644)
    return path
