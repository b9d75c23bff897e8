"""`--device`: what a unit gets of an accelerator, which one it gets, and when it gets none."""

import ctypes.util
import json
import os
import subprocess
from pathlib import Path

import pytest
from accelerators import (
    HERE,
    IN_HOSTS_PID_NAMESPACE,
    Rig,
    compile_c,
    name_of,
    need_header,
    record_of,
    replace,
)
from evidence import receipt_of
from kernel import descendants

NVIDIA = {"nvidiactl", "nvidia-uvm", "nvidia-uvm-tools"}
ADDRESS = "0000:1a:00.0"


@pytest.fixture
def rig(box):
    return Rig(box)


@pytest.fixture
def user_rig(user_box):
    return Rig(user_box)


def refusal(rig, *options):
    result = rig.box.run(*options, "echo", "ran").expect(125)
    assert result.stdout == b""
    return result.err


CUDA_START = f"""
import fcntl, mmap, os, socket, threading

def name_thread():
    with open(f"/proc/self/task/{{threading.get_native_id()}}/comm", "w") as comm:
        comm.write("cuda-EvtHandlr")
    print("named", flush=True)

if os.fork() == 0:
    thread = threading.Thread(target=name_thread)
    thread.start()
    thread.join()
    os._exit(0)
os.wait()
for node in ("nvidiactl", "nvidia-uvm", "nvidia0"):
    fd = os.open(f"/dev/{{node}}", os.O_RDWR | os.O_ASYNC)
    assert fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ASYNC, "the broker opened it, not the unit"
    try:
        fcntl.ioctl(fd, 0xC020462A, bytes(32))
    except OSError as error:
        print(error.strerror)
mmap.mmap(fd, 4096)
mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, prot=0)
os.memfd_create("cuda")
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind("\\0cuda-uvmfd-1")
listener.listen()
print(os.listdir("/sys/bus/pci/devices"), open("/sys/bus/pci/devices/{ADDRESS}/numa_node").read())
"""


@pytest.mark.parametrize("options", ["", "--rw . --deny *.key", "--rw /", "--tier S3"])
def test_s5_1_a_unit_can_do_what_cuda_does_at_its_start_and_it_is_no_probe(rig, options):
    rig.nvidia()
    rig.nvidia(1)
    result = rig.box.python(CUDA_START, "--device", "gpu", *options.split()).ok()
    reached_driver = ["Inappropriate ioctl for device"] * 3
    assert result.out.splitlines() == ["named", *reached_driver, f"['{ADDRESS}'] 0", ""]
    assert "probes" not in result.attestation


@pytest.mark.parametrize("options", ["", "--rw /", "--device npu"])
def test_s5_1_without_the_grant_there_is_no_device(rig, options):
    rig.nvidia()
    rig.npu()
    elsewhere = rig.root / "dev/nvidia0"
    script = f"for node in /dev/nvidia0 /dev/nvidiactl {elsewhere}; do head -c 1 $node; done"
    result = rig.box.sh(f"{script}; echo x > /proc/self/comm && echo named", *options.split())
    assert result.stdout == b""
    assert result.err.count("head: cannot open") == 3
    assert "Gpu" not in [device["class"] for device in result.attestation["devices"]]
    assert not (rig.facts / "0.starts").exists()


@pytest.mark.parametrize("path", ["/dev", "/dev/nvidia0"])
def test_s5_1_a_grant_of_storage_is_no_grant_of_a_device(user_rig, path):
    user_rig.nvidia()
    assert "cannot be granted" in refusal(user_rig, "--rw", path)


def test_s7_5_the_grant_opens_nothing_else_in_sys_or_proc(rig):
    rig.nvidia()
    folder = f"/sys/bus/pci/devices/{ADDRESS}"
    script = f"""
        ls {folder}/
        for file in {folder}/vendor /proc/self/oom_score_adj /proc/sys/kernel/hostname; do
            (echo 0 > $file) 2> /dev/null && echo wrote $file
        done
        ls /sys/class/hwmon/ /sys/bus/usb/
    """
    result = rig.box.sh(script, "--device", "gpu")
    assert result.out.split() == ["device", "driver", "numa_node", "subsystem", "vendor"]
    assert result.attestation["probes"] == ["energy_interface", "hardware_enumeration"]


def test_s6_2_s7_2_each_class_has_its_record_its_identity_and_its_nodes_in_the_profile(rig):
    rig.nvidia(minor=3)
    rig.npu()
    rig.declare("Quantum", "qpu0")
    rig.release()
    options = ["--device", "quantum", "--device", "gpu", "--device", "npu"]
    result = rig.box.run(*options, "true").ok()
    receipt = receipt_of(result.bundle)
    assert [device["class"] for device in receipt["devices"]] == ["Cpu", "Gpu", "Npu", "Quantum"]
    energies = [device["estimated_uj"] for device in receipt["devices"]]
    assert all(energies)
    assert receipt["total"] == {"estimated_uj": sum(energies)}
    gpu, npu, quantum = result.attestation["devices"][1:]
    assert (gpu["model"], gpu["driver"]) == ("NVIDIA H100", "nvidia/560.35.03 (stand-in)")
    assert npu["model"] == "NPU, PCI 8086:7d1d"
    assert npu["driver"] == f"intel_vpu/{os.uname().release} (stand-in)"
    assert quantum["model"] == "Acme qpu0"
    rig.joulebox("verify", result.bundle_path).ok()
    plan = rig.joulebox("plan", "--json", *options, "true").ok().json
    assert plan["mechanism"] == result.attestation["mechanism"]
    devices = plan["profile"]["devices"]
    assert {kind: set(device["nodes"]) for kind, device in devices.items()} == {
        "Gpu": {f"/dev/{node}" for node in NVIDIA | {"nvidia3"}},
        "Npu": {"/dev/accel/accel0"},
        "Quantum": {"/dev/qpu0"},
    }
    assert f"/sys/bus/pci/devices/{ADDRESS}" in devices["Gpu"]["shown"]


def test_a_run_gets_the_device_that_is_least_in_use(user_rig):
    for index in range(3):
        user_rig.nvidia(index)
    user_rig.set(0, drawing=os.getpid())
    with user_rig.holding() as first, user_rig.holding() as second, user_rig.holding() as third:
        given = [run.nodes - NVIDIA for run in (first, second, third)]
    assert given == [{"nvidia1"}, {"nvidia2"}, {"nvidia0"}]
    with user_rig.holding() as later:
        assert later.nodes - NVIDIA == {"nvidia1"}


def test_a_gpu_that_cannot_be_used_is_passed_over(user_rig):
    user_rig.nvidia(0, handle_error=4)
    user_rig.nvidia(1)
    with user_rig.holding() as run:
        assert run.nodes == NVIDIA | {"nvidia1"}


def test_an_amd_gpu_comes_with_what_its_runtime_looks_up(rig):
    rig.amd()
    rig.amd(1)
    topology = "/sys/devices/virtual/kfd/kfd/topology"
    script = f"""
        ls /dev/kfd /dev/dri/* /sys/class/drm/*/device/drm/*/dev
        cat {topology}/generation_id /sys/dev/char/1:5/device/vendor
        touch {topology}/generation_id || echo read-only
    """
    result = rig.box.sh(script, "--device", "gpu").ok()
    assert result.out.split() == [
        *("/dev/dri/renderD128", "/dev/kfd", "/sys/class/drm/renderD128/device/drm/renderD128/dev"),
        *("1", "0x1002", "read-only"),
    ]
    assert record_of(result)["driver"] == "amdgpu/6.8.5 (stand-in)"
    assert "probes" not in result.attestation


def test_a_gpu_brings_its_drivers_folder_into_the_default_grants(user_rig):
    user_rig.amd()
    replace(user_rig.root / "opt/rocm-6.2/lib/version", "6.2")
    (user_rig.root / "opt/rocm").symlink_to("rocm-6.2")
    result = user_rig.box.run("--device", "gpu", "cat", "/opt/rocm/lib/version").ok()
    assert "/opt/rocm-6.2/**" in result.unit["grants"]["storage"]["read"]
    user_rig.box.run("cat", "/opt/rocm/lib/version").expect(1)


def test_a_driver_that_is_mounted_outside_the_loaders_cache_is_found(user_rig):
    if ctypes.util.find_library("nvidia-ml"):
        pytest.skip("this host has NVIDIA's library, which would be found first")
    user_rig.nvidia()
    user_rig.devices.clear()
    user_rig.configure()
    (user_rig.root / "local/nvidia").mkdir(parents=True)
    assert "libnvidia-ml.so.1 cannot be loaded" in refusal(user_rig, "--device", "gpu")
    user_rig.facts.rename(user_rig.root / "local/nvidia/lib64")
    assert record_of(user_rig.box.run("--device", "gpu", "true").ok())["model"] == "NVIDIA H100"


def test_the_files_that_stand_over_nvidias_in_proc_are_in_the_profile(user_rig):
    user_rig.nvidia()
    replace(user_rig.root / "driver/nvidia/params", "ModifyDeviceFiles: 1\nDeviceFileUID: 0\n")
    plan = user_rig.joulebox("plan", "--json", "--device", "gpu", "true").ok().json
    shown = plan["profile"]["devices"]["Gpu"]["shown"]
    assert {"/proc/driver/nvidia/params", "/proc/modules"} <= set(shown)
    # Only NVIDIA's module can put its folder in the jail's /proc, so here a mask has no target.
    modules = user_rig.box.sh("cat /proc/modules; true", "--device", "gpu").ok().out
    assert modules.startswith("nvidia_uvm ") == Path("/proc/modules").exists()


def test_the_vendors_own_libraries_have_every_function_that_is_needed(user_rig):
    need_header("rocm")
    need_header("level_zero")
    if any(Path("/dev", name).exists() for name in ("kfd", "dri", "nvidiactl")):
        pytest.skip("this host has a GPU, which the libraries would find")
    if b"__asan_init" in user_rig.box.binary.read_bytes():
        pytest.skip("in a C program, ASan cannot pass on the exceptions that ROCm SMI throws")
    user_rig.devices.clear()
    user_rig.configure()
    user_rig.node("kfd", "null")
    assert "ROCm SMI finds no GPU; Level Zero finds no GPU" in refusal(user_rig, "--device", "gpu")


def test_s5_1_a_node_that_this_user_may_not_open_is_refused(user_rig):
    nodes = (Path("/dev", name) for name in ("kmsg", "loop-control", "fuse"))
    closed = [node for node in nodes if node.exists() and not node.stat().st_mode & 0o022]
    if not closed or user_rig.box.uid == 0:
        pytest.skip("this host has no harmless node that only root may write")
    user_rig.declare("Tpu", "tpu0")
    user_rig.node("tpu0", closed[0].name)
    assert "join the group that owns it" in refusal(user_rig, "--device", "tpu")


def test_a_device_is_locked_in_the_kernels_own_sysfs(box):
    device = {"class": "Lpu", "model": "m", "driver": "d", "nodes": ["/dev/full"], "watts": 1}
    host = {"format": "joulebox.host/1", "devices": {"declared": [device]}}
    box.env["JOULEBOX_CONFIG"] = box.write("host.json", json.dumps(host))
    first = box.popen("--device", "lpu", "sh", "-c", "echo; cat", stdin=subprocess.PIPE)
    first.line()
    second = box.run("--device", "lpu", "cat", "/sys/dev/char/1:7/dev").ok()
    assert second.out == "1:7\n"
    assert "another run held the device" in record_of(second, "Lpu")["method"]
    first.finish().ok()


def test_no_vendors_library_is_loaded_beside_the_key_and_no_process_is_left(user_rig):
    user_rig.nvidia()
    with user_rig.holding() as run:
        family = [run.pid, *descendants(run.pid)]
        [sensor] = (pid for pid in family if name_of(pid) == "joulebox-device")
        assert "libnvidia-ml" in Path(f"/proc/{sensor}/maps").read_text()
        if os.geteuid() == 0:  # the Supervisor lets nobody else look
            assert "libnvidia-ml" not in Path(f"/proc/{run.pid}/maps").read_text()
    assert name_of(sensor) is None


@pytest.mark.parametrize("kind", ["Gpu", "Npu", "Tpu", "Lpu", "Photonic", "Quantum"])
def test_s5_1_a_class_that_the_host_lacks_is_refused_with_the_remedy(user_rig, kind):
    message = refusal(user_rig, "--device", kind)
    assert f"--device {kind}" in message
    assert f"declare the device in {user_rig.root}/host.json" in message


@pytest.mark.parametrize(
    ("facts", "missing", "remedy"),
    [
        ({"init_error": 4}, None, "join the group"),
        ({"init_error": 9}, None, "install the vendor's driver"),
        ({"energy_error": 3, "limit": 0}, None, "declare the GPU and its watts"),
        ({"mig": 1}, None, "nvidia-smi mig"),
        ({"crashes": 1}, None, "ended while it looked for a Gpu"),
        ({}, "nvidia-uvm", "nvidia-modprobe -u"),
        ({}, "nvidia0", "needs /dev/nvidia0"),
    ],
)
def test_s5_1_a_gpu_that_cannot_be_isolated_and_metered_is_refused(
    user_rig, facts, missing, remedy
):
    user_rig.nvidia(**facts)
    if missing:
        (user_rig.root / "dev" / missing).unlink()
    assert remedy in refusal(user_rig, "--device", "gpu")


def test_s5_1_an_npu_without_a_busy_time_is_refused(user_rig):
    user_rig.npu().unlink()
    assert "tells its busy time" in refusal(user_rig, "--device", "npu")


@pytest.mark.parametrize("written", [".", "out", "out/log"])
def test_s5_1_a_device_is_refused_where_the_broker_would_have_to_open_it(user_rig, written):
    user_rig.nvidia()
    user_rig.box.write("out/log")
    options = ["--device", "gpu", "--write", written, "--read", "*.txt"]
    assert "as widely as writing" in refusal(user_rig, *options)
    user_rig.box.run(*options, "--read", written, "true").ok()


def test_a_device_may_be_granted_beside_a_pattern_and_a_folder_to_write(user_rig):
    user_rig.nvidia()
    user_rig.box.write("in/a.txt")
    user_rig.box.write("out/log")
    user_rig.box.run("--device", "gpu", "--write", "out", "--read", "in/*.txt", "true").ok()


def test_a_declared_node_may_be_named_by_a_link(user_rig):
    user_rig.declare("Lpu", "lpu0", nodes=["/dev/by-id/first"])
    (user_rig.root / "dev/by-id").mkdir()
    (user_rig.root / "dev/by-id/first").symlink_to("../lpu0")
    assert user_rig.box.sh("head -c 2 /dev/by-id/first", "--device", "lpu").ok().stdout == b"\0\0"


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"nodes": ["/dev/vfio/7"]}, "needs tier S5"),
        ({"nodes": ["/dev/../etc/passwd"]}, "leads out of /dev"),
        ({"nodes": ["/dev/plain"]}, "no character device"),
        ({"watts": 0}, "host.json: line 11: watts: must be between 1 and"),
    ],
)
def test_a_bad_declaration_is_refused_and_named(user_rig, members, words):
    user_rig.declare("Tpu", "tpu0", **members)
    replace(user_rig.root / "dev/plain", "")
    assert words in refusal(user_rig, "--device", "tpu")


def test_doctor_says_of_each_class_whether_a_run_would_get_it(user_rig):
    user_rig.nvidia()
    user_rig.declare("Photonic", "light0")
    report = user_rig.joulebox("doctor", "--json").ok().json["checks"]
    checks = {check["name"].removeprefix("device."): check for check in report}
    if IN_HOSTS_PID_NAMESPACE:
        assert (checks["Gpu"]["status"], checks["Gpu"]["method"]) == ("ok", "HwShunt")
    assert checks["Gpu"]["detail"].startswith("NVIDIA H100, nvidia/560.35.03")
    assert (checks["Photonic"]["status"], checks["Photonic"]["method"]) == ("limited", "Estimator")
    for kind in ("Npu", "Tpu", "Lpu", "Quantum"):
        assert checks[kind]["status"] == "absent"
        assert "declare the device" in checks[kind]["detail"]


@pytest.mark.parametrize("vendor", ["nvml", "rocm", "level_zero"])
def test_our_declarations_agree_with_the_vendors_header(vendor):
    need_header(vendor)
    cuda = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
    if vendor == "nvml" and not any(
        (at / "nvml.h").exists() for at in (cuda, Path("/usr/include"))
    ):
        pytest.skip("nvml.h is not free software: install the CUDA toolkit, or set CUDA_HOME")
    compile_c("-fsyntax-only", f"-DCHECK_{vendor}", "-isystem", cuda, HERE / "stubs/layouts.c")
