"""§5.1: limits bind the whole tree, with cgroups and without. probes/load.c has the workloads."""

import os
import time

import pytest
from harness import wait_until
from kernel import descendants

MIB = 1 << 20
LONG_HOLD_MS = 10000  # cut short by the breach
BRIEF_HOLD_MS = 250  # long enough for several samples


@pytest.fixture
def load(probe):
    return probe("load")


def assert_breach(result, name):
    result.expect(124)
    assert result.outcome == result.report["outcome"] == {"kind": "Terminated", "breach": name}
    assert "done" not in result.out


def assert_completed(result):
    assert result.ok().out.endswith("done\n")
    assert result.outcome == {"kind": "Completed"}


@pytest.mark.users_in_turn
@pytest.mark.parametrize("kind", ["spin", "pair", "unwaited", "fleeting", "fleeting-threads"])
def test_s5_1_cpu_time_is_that_of_the_whole_tree(limits_box, load, kind):
    result = limits_box.run("--cpu-time", "300ms", load, kind, 3000)
    assert_breach(result, "cpu_time_ms")
    assert 300_000 <= result.report["usage"]["cpu_us"] < 580_000


@pytest.mark.users_in_turn
@pytest.mark.parametrize("kind", ["pair", "unwaited", "fleeting"])
def test_s5_1_cpu_time_within_the_limit_is_counted_once(limits_box, load, kind):
    result = limits_box.run("--cpu-time", "2s", load, kind, 200)
    assert_completed(result)
    assert 200_000 <= result.report["usage"]["cpu_us"] < 390_000


@pytest.mark.users_in_turn
def test_s5_1_sleeping_takes_no_cpu_time(limits_box, load):
    result = limits_box.run("--cpu-time", "100ms", load, "spin", 0, 400)
    assert_completed(result)
    assert result.report["usage"]["wall_us"] >= 400_000


@pytest.mark.users_in_turn
def test_s5_1_wall_time_ends_processes_in_other_sessions(limits_box):
    started = time.monotonic()
    result = limits_box.sh("setsid sleep 20 & sleep 20; echo done", "--timeout", "300ms")
    assert 0.3 <= time.monotonic() - started < 3
    assert_breach(result, "wall_time_ms")


@pytest.mark.users_in_turn
def test_s5_1_wall_time_ends_a_unit_that_stopped_itself(limits_box):
    assert_breach(limits_box.sh("kill -STOP $$; echo done", "--timeout", "200ms"), "wall_time_ms")


def test_s5_1_a_unit_that_ends_in_time_is_not_kept_waiting(limits_box):
    assert_completed(limits_box.sh("echo done", "--timeout", "1h"))


MEMORY_KINDS = ["heap", "spread", "tmp", "unlinked", "memfd", "sysv", "shared", "leaderless"]


@pytest.mark.users_in_turn
@pytest.mark.parametrize("kind", MEMORY_KINDS)
def test_s5_1_memory_counts_wherever_it_is_kept(limits_box, load, kind):
    assert_breach(limits_box.run("--memory", "32M", load, kind, 64, LONG_HOLD_MS), "memory_bytes")


@pytest.mark.users_in_turn
@pytest.mark.parametrize("kind", [*MEMORY_KINDS, "forked", "vforked"])
def test_s5_1_memory_within_the_limit_is_counted_once(limits_box, load, kind):
    result = limits_box.run("--memory", "40M", load, kind, 24, BRIEF_HOLD_MS)
    assert_completed(result)
    assert 20 * MIB <= result.report["usage"]["peak_memory_bytes"] <= 40 * MIB


def test_s5_1_memory_that_is_taken_just_before_the_end_is_a_breach(limits_box, load):
    result = limits_box.run("--memory", "64M", load, "heap", 256).expect(124)
    assert result.outcome["breach"] == "memory_bytes"


def test_s5_1_a_brief_peak_is_seen_while_the_unit_keeps_the_core_busy(limits_box, load):
    script = f"for n in 1 2 3; do {load} pair 4000 & done; exec {load} heap 16"
    one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    result = limits_box.sh(script, "--read", load, "--memory", "8M", wrapper=one_core)
    assert result.expect(124).outcome["breach"] == "memory_bytes"


def test_s5_1_a_childs_excess_of_memory_ends_the_whole_unit(limits_box, load):
    script = f"{load} heap 64 {LONG_HOLD_MS}; sleep 10; echo done"
    assert_breach(limits_box.sh(script, "--read", load, "--memory", "32M"), "memory_bytes")


@pytest.mark.users_in_turn
def test_s5_1_address_space_is_not_memory(limits_box, load):
    assert_completed(limits_box.run("--memory", "32M", load, "reserved", 2048, BRIEF_HOLD_MS))


@pytest.mark.users_in_turn
@pytest.mark.parametrize("kind", ["read", "map"])
def test_s5_1_the_page_cache_is_no_breach(limits_box, load, kind):
    file = limits_box.write("sparse")
    os.truncate(file, 256 * MIB)
    options = "--memory", "64M", "--read", file
    assert_completed(limits_box.run(*options, load, kind, file, BRIEF_HOLD_MS))


@pytest.mark.parametrize(
    ("script", "status", "outcome"),
    [
        ("kill -KILL $$", 137, {"kind": "Failed", "signal": 9}),
        ("kill -XCPU $$", 152, {"kind": "Failed", "signal": 24}),
        ("exit 124", 124, {"kind": "Failed", "exit_code": 124}),
        ("exit 137", 137, {"kind": "Failed", "exit_code": 137}),
    ],
)
def test_s5_1_a_program_cannot_fake_a_breach(limits_box, script, status, outcome):
    result = limits_box.sh(script, "--memory", "32M", "--cpu-time", "5s", "--timeout", "20s")
    assert result.expect(status).outcome == outcome


@pytest.mark.parametrize("kind", ["processes", "threads"])
def test_s5_1_max_processes_counts_every_task(limits_box, load, kind):
    assert limits_box.run("--max-processes", 8, load, kind, 20).ok().out == "7 EAGAIN\ndone\n"
    assert limits_box.run("--max-processes", 21, load, kind, 20).ok().out == "20 ok\ndone\n"


def test_s5_1_a_process_that_ended_frees_its_place(limits_box, load):
    assert limits_box.run("--max-processes", 2, load, "in-turn", 200).ok().out == "200 ok\ndone\n"


def test_s5_1_zero_processes_allows_only_threads(limits_box, load):
    assert limits_box.run("--max-processes", 0, load, "threads", 4).ok().out == "4 ok\ndone\n"
    assert limits_box.run("--max-processes", 0, load, "processes", 4).ok().out == "0 EPERM\ndone\n"


def test_s5_1_the_callers_other_processes_take_no_places(limits_box, load):
    for _ in range(4):
        limits_box.spawn("sleep", "30")
    assert limits_box.run("--max-processes", 3, load, "processes", 2).ok().out == "2 ok\ndone\n"


def test_s5_1_the_energy_budget_ends_a_busy_unit(limits_box, load):
    result = limits_box.run("--energy", "0.3J", load, "pair", 6000)
    assert_breach(result, "energy_budget_uj")
    assert 300_000 <= result.report["energy"][0]["estimated_uj"] < 3_000_000


@pytest.mark.users_in_turn
def test_s5_1_the_energy_budget_spares_a_sleeper(limits_box, load):
    assert_completed(limits_box.run("--energy", "0.3J", load, "spin", 0, BRIEF_HOLD_MS))


@pytest.mark.users_in_turn
def test_s6_2_the_estimate_is_plausible_and_says_what_it_is(limits_box, load):
    report = limits_box.run(load, "spin", 200).ok().report
    (energy,) = report["energy"]
    assert (energy["class"], energy["provenance"]) == ("Cpu", "Estimator")
    assert "measured_uj" not in energy
    watts = energy["estimated_uj"] / report["usage"]["cpu_us"]
    assert 0.5 < watts < 50


@pytest.mark.users_in_turn
@pytest.mark.parametrize(
    ("limit", "breach"),
    [
        (["--timeout", "200ms"], "wall_time_ms"),
        (["--cpu-time", "200ms"], "cpu_time_ms"),
        (["--memory", "32M"], "memory_bytes"),
    ],
)
def test_s5_1_limits_hold_while_nobody_reads_the_output(limits_box, load, limit, breach):
    script = f"yes & sleep 0.1; {load} heap 64 20000 >/dev/null & {load} spin 20000"
    process = limits_box.popen(*limit, "--read", load, "sh", "-c", f"echo; {script}")
    process.line()
    wait_until(lambda: len(descendants(process.pid)) <= 1)  # init may wait for the Supervisor
    assert_breach(process.finish(), breach)


def test_s5_1_a_breach_verifies_but_is_not_a_completion(box):
    result = box.run("--timeout", "50ms", "sleep", "20", quiet=False).expect(124)
    assert "wall_time_ms" in result.err
    assert "wall_time_ms" in box.joulebox("verify", "last").ok().out
    box.joulebox("verify", "last", "--require-completed").expect(1)


def test_s5_5_no_exec_runs_the_program_and_its_interpreter(box):
    script = box.write("script", "#!/bin/sh\n(echo forked)\n", 0o755)
    assert box.run("--no-exec", "echo", "ran").ok().out == "ran\n"
    result = box.run("--no-exec", script).ok()
    assert (result.out, result.report["denials"]) == ("forked\n", [])


@pytest.mark.parametrize("script", ["/bin/echo ran; exit", "exec /bin/echo ran"])
def test_s5_5_no_exec_denies_a_second_program(limits_box, script):
    assert limits_box.sh(script).ok().out == "ran\n"
    result = limits_box.sh(script, "--no-exec").expect(126)
    assert result.out == ""
    assert result.outcome == {"kind": "Failed", "exit_code": 126}
    assert [denial["target"] for denial in result.report["denials"]] == [
        os.path.realpath("/bin/echo")
    ]


def test_s5_5_no_exec_denies_a_program_by_descriptor(box):
    code = """
        import os
        try:
            os.execve(os.open("/bin/echo", os.O_RDONLY), ["echo", "ran"], {})
        except PermissionError:
            print("denied")
    """
    assert box.python(code).ok().out == "ran\n"
    assert box.python(code, "--no-exec").ok().out == "denied\n"


def test_s5_1_limits_hold_while_the_unit_starves_a_task_that_is_being_served(make_box, uid):
    code = """
        import os, time
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        end = time.monotonic() + 8
        if all(os.fork() for _ in range(16)):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
            while time.monotonic() < end:
                os.close(os.memfd_create("x"))
        while time.monotonic() < end:
            pass
    """
    result = make_box(uid, JOULEBOX_CGROUP="none").python(code, "--cpu-time", "300ms")
    assert_breach(result, "cpu_time_ms")
    assert result.report["usage"]["cpu_us"] < 800_000
