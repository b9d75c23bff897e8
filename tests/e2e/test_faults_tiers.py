"""Whichever step fails in setting up S0, S1, S3, S4 or the host's side of S5, the unit runs as
confined as ever or not at all."""

import os

import pytest
from fault_sweeps import assert_confined, engine_box, sweep_run, trials
from faults import FEW, Injector, greeting_port
from guest_host import host_file
from monitors import Host
from test_tier_s4 import kvm  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture(params=["calls", "allocations"])
def kind(request):
    return request.param


@pytest.mark.parametrize("tier", ["S0", "S1"])
def test_without_namespaces(user_box, probe, kind, tier):
    """S0 confines nothing, so there the probe tries no file."""
    tried = trials(user_box) if tier == "S1" else []
    args = ["--tier", tier, "--max-processes", 4, probe("powers"), *tried]
    powers = sweep_run(Injector(user_box, probe, kind, most=FEW), args)
    assert "end" in powers and not any(line.startswith(("read ", "write ")) for line in powers)


def test_s3(limits_box, probe, kind):
    args = ["--tier", "S3", "--max-processes", 4, probe("powers"), *trials(limits_box)]
    assert_confined(sweep_run(Injector(limits_box, probe, kind, most=FEW), args))


@pytest.mark.usefixtures("kvm")
@pytest.mark.parametrize(
    ("kind", "helper"), [("calls", None), ("allocations", None), ("calls", "joulebox-unikernel")]
)
def test_s4(make_box, probe, kind, helper):
    """The monitor has no heap."""
    box = engine_box(make_box, kind) if helper else make_box(os.geteuid())
    args = ["--tier", "S4", probe("powers", "-static"), *trials(box)]
    assert_confined(sweep_run(Injector(box, probe, kind, helper, most=FEW), args))


@pytest.mark.parametrize("monitor", [Host.firecracker, Host.qemu], ids=["firecracker", "qemu"])
@pytest.mark.parametrize("helper", [None, "joulebox-vm"])
def test_s5_with_a_stand_in_for_the_monitor(make_box, probe, kind, helper, monitor):
    host = Host(engine_box(make_box, kind) if helper else make_box())
    monitor(host)
    injector = Injector(host.box, probe, kind, helper, host.enter, most=FEW)
    sweep_run(injector, ["--tier", "S5", "--memory", "32M", "true"])


def test_s5_output_that_the_monitor_loses_fails_the_run(make_box, probe):
    host = Host(engine_box(make_box, "calls"))
    host.firecracker()
    injector = Injector(
        host.box, probe, "calls", "joulebox-vm", host.enter, like=r"^(write 1\d|newfstatat)", most=0
    )
    sweep_run(injector, ["--tier", "S5", "--memory", "32M", "true"])


def test_s5_with_a_saved_guest_that_uses_files_and_the_network(make_box, probe, kind):
    box = engine_box(make_box, kind)
    box.env["JOULEBOX_CONFIG"] = host_file(box.binary, box.uid)
    notes = box.write("granted/a.txt", "x")
    with greeting_port() as granted, greeting_port() as other:
        args = ["--tier", "S5", "--allow-emulation", "--max-processes", 4, "--rw", "granted"]
        args += ["--net", f"127.0.0.1:{granted}", probe("powers"), *trials(box)]
        args += ["read", notes, "write", notes, "connect", granted, "connect", other]
        box.run(*args, timeout=300).ok()
        powers = sweep_run(Injector(box, probe, kind, "joulebox-vm", most=FEW), args)
    assert_confined(powers, f"read {notes}", f"write {notes}", f"connect {granted}")
