"""--max-iops and --max-read-bps, against real I/O on a scratch file."""

import os
import signal

import pytest
from harness import wait_until
from kernel import cgroups_of, descendants, state_of

BLOCK = 4096


@pytest.fixture
def disk_box(make_box):
    """A box with a file `data` on a disk that can be throttled."""
    box = make_box(os.geteuid())
    plan = box.joulebox("plan", "--json", "--read", ".", "--max-iops", 100, "true")
    if plan.status:
        pytest.skip(f"this host cannot throttle: {plan.err}")
    box.method = plan.json["profile"]["limits"]["io"]
    with box.write("data", os.urandom(1 << 20)).open() as file:
        os.fsync(file.fileno())
    return box


def rate(box, probe, *options, mode="read", block=BLOCK, ms=3000):
    result = box.run("--read", ".", *options, probe("direct"), mode, "data", block, ms).ok()
    return sum(map(int, result.out.split())), result


def test_s5_2_max_iops_holds_and_is_attested(disk_box, probe):
    assert rate(disk_box, probe, ms=500)[0] > 100
    iops, result = rate(disk_box, probe, "--max-iops", 50)
    assert 20 <= iops <= 50 * 1.15
    assert result.unit["grants"]["storage"]["max_iops"] == 50


@pytest.mark.parametrize(
    "tier", ["S2", *(pytest.param(tier, marks=pytest.mark.slow) for tier in ("S1", "S3"))]
)
def test_s5_2_max_read_bps_holds(disk_box, probe, tier):
    options = "--tier", tier, "--write", ".", "--max-read-bps", "1M"
    blocks, _ = rate(disk_box, probe, *options, block=16384)
    assert 0.4 * (1 << 20) <= blocks * 16384 <= 1.15 * (1 << 20)


def test_s5_2_reads_and_writes_share_the_ceiling_or_the_run_is_refused(disk_box, probe):
    options = "--write", ".", "--max-iops", 100
    if disk_box.method == "cgroup2":
        assert 40 <= rate(disk_box, probe, *options, mode="both")[0] <= 115
        return
    assert "buffered writes" in disk_box.run(*options, "touch", "ran").expect(125).err
    assert not (disk_box.work / "ran").exists()


def slow_read(box, probe, *options):
    """One request, which would take a minute at its ceiling."""
    options = "--read", ".", "--max-read-bps", "16K", *options
    box.run("--read", ".", probe("direct"), "read", "data", BLOCK, 1).ok()
    return box.popen(*options, probe("direct"), "read", "data", 1 << 20, 1)


def test_s5_1_throttled_io_does_not_outlast_a_timeout(disk_box, probe):
    result = slow_read(disk_box, probe, "--timeout", "500ms").finish(timeout=15)
    assert result.expect(124).outcome["breach"] == "wall_time_ms"


def test_throttled_io_does_not_outlast_sigkill(disk_box, probe):
    run = slow_read(disk_box, probe)
    wait_until(lambda: "D" in map(state_of, descendants(run.pid)[1:]))
    run.send_signal(signal.SIGKILL)
    wait_until(lambda: not cgroups_of([run.pid]))


def test_a_ceiling_that_is_too_small_names_the_least(disk_box):
    assert "raise --max-iops to" in disk_box.run("--max-iops", 1, "true").expect(125).err


@pytest.mark.parametrize("option", ["--max-iops", "--max-read-bps"])
def test_s1_2_without_a_controller_a_ceiling_is_refused(make_box, option):
    box = make_box(JOULEBOX_CGROUP="none")
    assert option in box.run("--rw", ".", option, 100000, "touch", "ran").expect(125).err
    assert not (box.work / "ran").exists()
