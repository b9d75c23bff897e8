"""Boots Debian's stock cloud kernel under QEMU, without KVM or a network, and runs one script."""

import base64
import contextlib
import io
import platform
import re
import shutil
import stat
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from harness import REPOSITORY, output_of, wait_until

CACHE = REPOSITORY / "build-guest"
QEMU = "qemu-system-x86_64"
MARK = "-- results --"
MODULES = ["loop", "virtio_ring", "virtio", "virtio_mmio", "fuse", "virtiofs"]

# pivot_root cannot leave the initial file system, so the guest first moves to a tmpfs.
INIT = """#!/usr/bin/busybox sh
/usr/bin/busybox --install -s /usr/bin
export PATH=/usr/bin
mkdir /new && mount -t tmpfs -o mode=755 root /new
cp -a /usr /bin /lib /lib64 /etc /guest /new
exec switch_root /new /usr/bin/sh /guest/main
"""

# /var is a disk, so that its files take page cache and not shared memory.
MAIN = f"""
mkdir /proc /sys /dev /tmp /var /results
chmod 1777 /tmp /results
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 -o nsdelegate cgroup2 /sys/fs/cgroup
for module in {" ".join(MODULES)}; do insmod /guest/$module.ko; done
truncate -s 512M /disk && mke2fs -Fb 4096 /disk >/dev/null && mount -t ext4 -o loop /disk /var
sh /guest/script </dev/null
dmesg -n 1
echo '{MARK}'
tar -cz -C /results . | base64
echo '{MARK}'
stty sane # waits for the serial line to drain
reboot -f
"""

# The server of the shared folders, in namespaces where they are all that it has, and read-only.
SHARE = """
folder=$1 socket=$2
shift 2
mount -t tmpfs share "$folder"
while [ $# -gt 0 ]; do
    mkdir "$folder/$1" && mount --rbind "$2" "$folder/$1" && mount -o remount,bind,ro "$folder/$1"
    shift 2
done
exec /usr/lib/qemu/virtiofsd --socket-path="$socket" --rlimit-nofile=0 \\
    -o source="$folder",cache=always,sandbox=chroot,log_level=err
"""


def unpacked(package):
    """The files of a Debian package, fetched once and never installed."""
    folder = CACHE / package
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            output_of("apt-get", "-qq", "download", package, cwd=name)
            output_of("dpkg", "-x", next(Path(name).glob("*.deb")), "files", cwd=name)
            Path(name, "files").rename(folder)
    return folder


def kernel_package():
    for cached in CACHE.glob("linux-image-*"):
        return cached.name
    listing = output_of("apt-cache", "depends", "linux-image-cloud-amd64")
    return re.search(r"Depends: (linux-image-6\.1\.\S+)", listing)[1]


def require_host():
    release = platform.freedesktop_os_release()
    host = release["ID"], release.get("VERSION_ID"), platform.machine()
    if host != ("debian", "12", "x86_64"):
        pytest.skip("the guest is made from the packages of Debian 12 for x86-64")
    if not shutil.which(QEMU):
        pytest.skip(f"{QEMU} is missing: run scripts/setup guest")


def with_libraries(program):
    """The entries for /usr/bin/NAME and for what it loads."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    entries = {f"usr/bin/{program.name}": program.read_bytes()}
    for library in re.findall(r"(?:/usr)?(/lib\S+) \(", listing):
        entries[f"usr{library}"] = Path(library).read_bytes()
    return entries


def cpio(files, links):
    folders = sorted({str(folder) for name in files for folder in Path(name).parents[:-1]})
    entries = [(name, stat.S_IFDIR, b"") for name in folders]
    entries += [(name, stat.S_IFREG, data) for name, data in files.items()]
    entries += [(name, stat.S_IFLNK, target.encode()) for name, target in links.items()]
    archive = bytearray()
    for inode, (name, kind, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")]):
        fields = inode, kind | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0
        for part in (f"070701{''.join(f'{n:08x}' for n in fields)}{name}\0".encode(), data):
            archive += part + bytes(-len(part) % 4)
    return archive


@contextlib.contextmanager
def sharing(folders):
    """Gives QEMU's options for the virtiofs `host`, which has `folders` under their names."""
    with tempfile.TemporaryDirectory() as name:
        top, socket = Path(name, "top"), Path(name, "socket")
        top.mkdir()
        pairs = [word for pair in folders.items() for word in pair]
        server = subprocess.Popen(["unshare", "-m", "sh", "-ec", SHARE, "-", top, socket, *pairs])
        try:
            wait_until(socket.exists)
            yield (
                "-m 2G -object memory-backend-memfd,id=ram,size=2G,share=on -M memory-backend=ram "
                f"-global virtio-mmio.force-legacy=false -chardev socket,id=fs,path={socket} "
                "-device vhost-user-fs-device,chardev=fs,tag=host"
            )
        finally:
            server.kill()
            server.wait()


def boot(kernel, initrd, hardware):
    """Gives what the console showed. Left to calibrate its clock, a guest hangs on a busy host."""
    khz = round(float(re.search(r"cpu MHz\s*: (\S+)", Path("/proc/cpuinfo").read_text())[1]) * 1000)
    words = "console=ttyS0 panic=-1 reboot=t quiet no_timer_check cryptomgr.notests tsc=reliable"
    # Emulation is dear: of code at a new address, of each flush, and of a newer processor's moves.
    words += " norandmaps mitigations=off"
    options = f"-M microvm,rtc=on -accel tcg -cpu qemu64 {hardware} -nodefaults -no-user-config"
    options += " -display none -serial stdio -no-reboot"
    files = ["-kernel", kernel, "-initrd", initrd, "-append", f"{words} tsc_early_khz={khz}"]
    return output_of(QEMU, *options.split(), *files, stdin=subprocess.DEVNULL, timeout=3000)


def run(script, programs, folder, hardware="-m 768"):
    """Runs `script` as the guest's root, and puts the files that it left in /results in `folder`.

    The guest has busybox, `programs`, and an account named user.
    """
    require_host()
    kernel = unpacked(kernel_package())
    files = {
        "init": INIT.encode(),
        "guest/main": MAIN.encode(),
        "guest/script": script.encode(),
        **{f"guest/{m}.ko": next(kernel.rglob(f"{m}.ko")).read_bytes() for m in MODULES},
        "etc/passwd": b"root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/:/bin/sh\n",
        "etc/group": b"root:x:0:\nuser:x:1000:\n",
    }
    for program in [unpacked("busybox-static") / "bin/busybox", *programs]:
        files |= with_libraries(program)
    with tempfile.NamedTemporaryFile() as initrd:
        initrd.write(cpio(files, {name: f"usr/{name}" for name in ("bin", "lib", "lib64")}))
        initrd.flush()
        console = boot(next(kernel.glob("boot/vmlinuz-*")), initrd.name, hardware)
    assert console.count(MARK) == 2, console
    before, results, _ = console.split(MARK)
    print(before)
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(results))) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / Path(member.name).name).write_bytes(archive.extractfile(member).read())
