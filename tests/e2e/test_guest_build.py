"""Guests are built by `plan`, from small made-up kernels, for a monitor that only has a version."""

import functools
import gzip
import json
import lzma
import os
import platform
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from evidence import content_id

VMLINUX = b"\x7fELF" + bytes(range(256)) * 8
NEEDS = {"virtio_mmio": "virtio_ring,virtio", "virtio_console": "virtio", "unwanted": ""}
NEEDS |= {"virtio_ring": "virtio", "virtio": ""}


def by_program(*command):
    def pack(data):
        if not shutil.which(command[0]):
            pytest.skip(f"{command[0]} is missing: run scripts/setup guest")
        return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout

    return pack


PACKERS = {"gz": gzip.compress, "xz": lzma.compress, "zst": by_program("zstd", "-c")}
KERNEL_PACKERS = PACKERS | {"lz4": by_program("lz4", "-lc")}


def bzimage(kind, vmlinux=VMLINUX):
    payload = KERNEL_PACKERS[kind](vmlinux) + struct.pack("<I", len(vmlinux)) * (kind != "gz")
    head = bytearray(1024)
    head[0x1F1], head[0x202:0x206] = 1, b"HdrS"
    struct.pack_into("<II", head, 0x248, 0, len(payload))
    return bytes(head) + payload


def module(name, needs):
    """An ELF file with one section, which is also the table of its own name."""
    facts = f".modinfo\0name={name}\0depends={needs}\0".encode()
    head = struct.pack("<4s36xQ12xHH", b"\x7fELF", 64, 1, 0)
    return head + struct.pack("<II16xQQ24x", 0, 1, 128, len(facts)) + facts


def entries(archive):
    found = {}
    while "TRAILER!!!" not in found:
        size, name_size = int(archive[54:62], 16), int(archive[94:102], 16)
        start = (110 + name_size + 3) & ~3
        found[archive[110 : 109 + name_size].decode()] = archive[start : start + size]
        archive = archive[(start + size + 3) & ~3 :]
    return found


@functools.cache
def monitor_program():
    source = b'int puts(const char *); int main() { puts("QEMU emulator version 9.8.7 x"); }'
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", "-xc", "-", "-o", f"{folder}/qemu"], input=source, check=True)
        return Path(folder, "qemu").read_bytes()


class Host:
    def __init__(self, box):
        self.box = box
        self.cache = box.state / "guests-1"
        self.monitor = box.write("qemu/bin/qemu", monitor_program(), 0o755)
        for name in "bios-microvm.bin", "linuxboot_dma.bin", "pvh.bin":
            box.write(f"qemu/share/qemu/{name}")
        self.vm = {"monitor": str(self.monitor), "accelerator": "emulation"}
        self.kernel, self.modules = self.unpack("6.1.0-9")

    def unpack(self, release, vmlinux=VMLINUX):
        """As scripts/setup does."""
        root = self.box.home / ".cache/joulebox/guest-kernel"
        modules = root / "lib/modules" / release
        for name, needs in NEEDS.items():
            self.box.write(modules / f"kernel/{name}.ko", module(name, needs))
        self.box.write(modules / "modules.order", "".join(f"kernel/{name}.ko\n" for name in NEEDS))
        self.box.write(modules / "modules.builtin", "kernel/fs/fuse/fuse.ko\n")
        return self.box.write(root / f"boot/vmlinuz-{release}", bzimage("gz", vmlinux)), modules

    def env(self):
        text = json.dumps({"format": "joulebox.host/1", "vm": self.vm})
        return {"JOULEBOX_CONFIG": self.box.write("host.json", text)}

    def plan(self, *options):
        words = ["plan", "--json", "--tier", "S5", "--cold-boot", *options, "/bin/true"]
        return self.box.joulebox(*words, env=self.env())

    def guest(self, *options):
        return self.plan("--allow-emulation", *options).ok().json["profile"]["engine"]

    def refusal(self):
        return self.plan("--allow-emulation").expect(1).err

    def file(self, id):
        return self.cache / id.removeprefix("b3:")


@pytest.fixture
def host(user_box):
    if platform.machine() != "x86_64" or not (user_box.binary.parent / "joulebox-vm").exists():
        pytest.skip("guests need x86-64 and a build without sanitizers")
    return Host(user_box)


def test_s7_9_the_profile_has_the_ids_of_the_guests_files(host):
    guest = host.guest("--memory", "1G")
    initrd = host.file(guest["initrd_id"]).read_bytes()
    assert guest == {
        "emulated": True,
        "vcpus": 1,
        "ram_bytes": 1216 << 20,
        "start": "boot",
        "kernel_id": content_id(VMLINUX),
        "initrd_id": content_id(initrd),
    }
    assert entries(initrd)["init"] == (host.box.binary.parent / "joulebox-agent").read_bytes()


def test_a_guest_has_the_modules_that_it_needs_each_after_its_own_needs(host):
    found = entries(host.file(host.guest()["initrd_id"]).read_bytes())
    order = ["virtio", "virtio_ring", "virtio_mmio", "virtio_console"]
    assert {name: data for name, data in found.items() if "modules/" in name} == {
        f"./modules/{n:02}-{name}": module(name, NEEDS[name]) for n, name in enumerate(order)
    }


@pytest.mark.parametrize("kind", KERNEL_PACKERS)
def test_a_kernel_is_unpacked(host, kind):
    host.kernel.write_bytes(bzimage(kind))
    assert host.guest()["kernel_id"] == content_id(VMLINUX)


@pytest.mark.parametrize("kind", PACKERS)
def test_compressed_modules_give_the_same_guest(host, kind):
    plain = host.guest()
    for path in list(host.modules.rglob("*.ko")):
        host.box.write(f"{path}.{kind}", PACKERS[kind](path.read_bytes()))
        path.unlink()
    if kind == "xz":  # as an installed package has it
        (host.modules / "modules.order").unlink()
        host.box.write(
            host.modules / "modules.dep", "".join(f"kernel/{n}.ko.xz: x\n" for n in NEEDS)
        )
    shutil.rmtree(host.cache)
    assert host.guest() == plain


def test_the_operators_kernel_comes_before_the_newest_unpacked_one(host):
    host.unpack("6.1.0-10", b"\x7fELF newer")
    assert host.guest()["kernel_id"] == content_id(b"\x7fELF newer")
    host.vm["kernel"] = str(host.box.write("vmlinux", b"\x7fELF theirs"))
    assert host.guest()["kernel_id"] == content_id(b"\x7fELF theirs")


def test_a_changed_kernel_shows_even_with_its_old_size_and_time(host):
    kernel = host.box.write("vmlinux", b"\x7fELF one")
    host.vm["kernel"] = str(kernel)
    host.guest()
    before = kernel.stat()
    kernel.write_bytes(b"\x7fELF two")
    os.utime(kernel, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert host.guest()["kernel_id"] == content_id(b"\x7fELF two")


def test_a_cached_guest_is_not_built_again_unless_it_is_damaged(host):
    guest = host.guest()
    (host.modules / "kernel/virtio.ko").rename(host.modules / "kernel/aside")
    assert host.guest() == guest
    kernel = host.file(guest["kernel_id"])
    kernel.chmod(0o600)
    kernel.write_bytes(VMLINUX[::-1])
    assert "virtio.ko: no such file" in host.refusal()
    (host.modules / "kernel/aside").rename(host.modules / "kernel/virtio.ko")
    assert host.guest() == guest
    assert kernel.read_bytes() == VMLINUX


def test_the_cache_drops_what_is_old_and_keeps_what_is_in_use(host):
    kernel = host.file(host.guest()["kernel_id"])
    stale = host.box.write(host.cache / "stale")
    os.truncate(stale, 3 << 30)
    os.utime(stale, (2000, 2000))
    os.utime(kernel, (1000, 1000))
    host.guest()
    host.vm["kernel"] = str(host.box.write("vmlinux", b"\x7fELF other"))
    host.guest()
    assert kernel.exists()
    assert not stale.exists()


def test_runs_that_start_together_get_one_guest(host):
    words = [host.box.binary, "plan", "--json", "--tier", "S5", "--cold-boot", "--allow-emulation"]
    env = host.env()
    plans = [host.box.spawn(*words, "/bin/true", env=env) for _ in range(4)]
    assert len({plan.finish().ok().json["profile"]["engine"]["initrd_id"] for plan in plans}) == 1


def test_no_unit_reaches_a_cache_that_the_host_file_names(host):
    shared = host.box.write("shared/note", "here").parent
    script = "cat shared/note && echo >shared/new"
    host.box.sh(script, "--rw", ".").ok()
    (shared / "new").unlink()
    host.vm["cache"] = str(shared)
    assert (shared / "guests-1" / host.file(host.guest()["kernel_id"]).name).exists()
    hidden = host.box.sh(script.replace("&&", ";"), "--rw", ".", env=host.env())
    assert hidden.status not in (0, 125)
    assert hidden.out == ""
    assert not (shared / "new").exists()


def test_s7_9_no_unit_chooses_the_kernel_of_a_later_run(host):
    before = host.guest()["kernel_id"]
    cache = host.box.home / ".cache"
    script = f"""
        cd {cache}; echo >joulebox/allowed; printf '\\177ELF' >{host.kernel}
        mv joulebox/guest-kernel moved; mv joulebox moved
    """
    host.box.sh(script, "--rw", cache).expect(1)
    assert (cache / "joulebox/allowed").exists()
    assert host.guest()["kernel_id"] == before


def test_emulation_is_refused_unless_it_is_allowed(host):
    assert "needs KVM, or --allow-emulation" in host.plan().expect(1).err
    runtime = host.plan("--allow-emulation").ok().json["mechanism"]["runtime"]
    assert runtime.startswith("qemu-tcg/9.8.7+joulebox.")


def replace_with_pipe(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda h: h.kernel.write_text("text"), "neither a bzImage nor a vmlinux"),
        (lambda h: h.kernel.write_bytes(bzimage("xz")[:-9]), "truncated"),
        (lambda h: h.kernel.write_bytes(bzimage("gz")[:-9] + bytes(9)), "gzip -dc` failed"),
        (lambda h: h.kernel.write_bytes(bzimage("gz", b"text")), "is damaged"),
        (lambda h: replace_with_pipe(h.kernel), "is not a file"),
        (lambda h: h.vm.update(kernel="/nowhere"), "/nowhere: no such file"),
        (lambda h: h.vm.update(kernel="vmlinuz"), "kernel: must be an absolute path"),
        (lambda h: h.vm.update(modules="/lib"), 'needs the "kernel"'),
        (lambda h: h.vm.update(accelerator="tcg"), "emulation"),
        (lambda h: h.vm.update(cache="/nowhere"), "/nowhere/guests-1"),
        (lambda h: h.vm.update(monitor="/nowhere"), "vm.monitor"),
        (lambda h: shutil.copyfile("/bin/true", h.monitor), "does not print"),
        (
            lambda h: h.monitor.write_text("#!/bin/sh\necho QEMU emulator version 9.8.7"),
            "QEMU itself",
        ),
        (lambda h: (h.modules / "modules.builtin").write_text(""), "has no fuse"),
        (lambda h: (h.modules / "kernel/virtio.ko").write_text("x"), "is not a kernel module"),
        (lambda h: (h.box.work / "qemu/share/qemu/pvh.bin").unlink(), "install QEMU's firmware"),
    ],
)
def test_what_no_guest_can_be_built_from_is_refused_with_the_cause(host, spoil, cause):
    spoil(host)
    assert cause in host.refusal()


def test_the_agent_does_nothing_outside_a_guest(host):
    agent = host.box.binary.parent / "joulebox-agent"
    assert "of no use by itself" in host.box.run(agent).expect(1).err
