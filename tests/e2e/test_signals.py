"""Signals to joulebox, and pipes that close, without a terminal."""

import signal
import time

import pytest
from harness import wait_until
from kernel import descendants, state_of

CANCELLED = {"kind": "Terminated", "breach": "cancelled"}
CANCELLING = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT]
STUBBORN = "trap '' INT TERM HUP; echo ready; sleep 25"


def started(box, script, *options, **keywords):
    process = box.popen(*options, "sh", "-c", script, **keywords)
    assert process.line() == "ready\n"
    return process


@pytest.mark.parametrize("number", CANCELLING, ids=lambda number: number.name)
def test_a_signal_cancels_the_run(limits_box, number):
    process = started(limits_box, "echo ready; exec sleep 25")
    process.send_signal(number)
    result = process.finish(timeout=8)
    assert result.status in (128 + number, -number)
    assert result.outcome == CANCELLED
    limits_box.joulebox("verify", "last").ok()


@pytest.mark.parametrize("number", CANCELLING, ids=lambda number: number.name)
def test_a_cancelled_unit_may_clean_up_but_never_succeeds(user_box, number):
    script = f"trap 'sleep 0.1; echo cleaned; exit 0' {number:d}; sleep 25 & echo ready; wait"
    process = started(user_box, script)
    process.send_signal(number)
    result = process.finish(timeout=8)
    assert result.out == "cleaned\n"
    assert result.status in (128 + number, -number)
    assert result.outcome == CANCELLED


def test_a_unit_that_ignores_the_signal_is_ended_after_ten_seconds(user_box):
    process = started(user_box, STUBBORN)
    sent = time.monotonic()
    process.terminate()
    time.sleep(0.05)
    process.terminate()  # as from `timeout`, which signals the process and then its group
    assert process.finish().outcome == CANCELLED
    assert 10 <= time.monotonic() - sent < 15


def test_a_repeated_signal_ends_the_unit_at_once(user_box):
    process = started(user_box, STUBBORN)
    process.terminate()
    time.sleep(1.3)
    assert process.poll() is None
    process.terminate()
    assert process.finish(timeout=4).outcome == CANCELLED


def test_s5_1_limits_hold_while_a_cancelled_unit_cleans_up(user_box):
    process = started(user_box, STUBBORN, "--timeout", "500ms")
    process.terminate()
    assert process.finish(timeout=5).outcome["kind"] == "Terminated"


def test_a_signal_reaches_a_unit_that_has_stopped_itself(limits_box):
    process = started(limits_box, "trap 'echo cleaned; exit' TERM; echo ready; kill -STOP $$")
    parent = process.pool or process
    wait_until(lambda: any(state_of(pid) in ("T", "t") for pid in descendants(parent.pid)))
    process.terminate()
    assert process.finish(timeout=8).out == "cleaned\n"


def test_a_signal_ends_a_run_whose_output_nobody_reads(user_box):
    process = started(user_box, "echo ready; exec yes")
    time.sleep(0.2)
    process.terminate()
    process.wait(15)
    assert process.finish().outcome == CANCELLED


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2], ids=lambda number: number.name)
def test_a_user_signal_is_passed_on_and_cancels_nothing(user_box, number):
    process = started(
        user_box, f"trap 'exit 0' {number:d}; echo ready; while :; do sleep 0.1; done"
    )
    process.send_signal(number)
    assert process.finish(timeout=8).ok().outcome == {"kind": "Completed"}


def test_under_nohup_a_hangup_is_ignored(user_box):
    process = started(user_box, "echo ready; sleep 0.3; echo finished", wrapper=["nohup"])
    process.send_signal(signal.SIGHUP)
    assert process.finish().ok().out == "finished\n"


def test_the_unit_starts_with_no_signal_blocked_or_ignored(limits_box):
    careless = ["env", "--ignore-signal=CHLD,PIPE,USR1", "--block-signal=TERM,USR2"]
    result = limits_box.run("grep", "^Sig[BI]", "/proc/self/status", wrapper=careless)
    assert result.ok().out.split() == ["SigBlk:", "0" * 16, "SigIgn:", "0" * 16]


def test_a_closed_pipe_gives_the_unit_sigpipe(limits_box):
    process = started(limits_box, "echo ready; exec yes")
    process.stdout.close()
    process.stdout = None
    result = process.finish(timeout=8).expect(128 + signal.SIGPIPE)
    assert result.outcome == {"kind": "Failed", "signal": signal.SIGPIPE}
    assert result.err == ""


def test_a_unit_that_ignores_sigpipe_keeps_its_other_stream(user_box):
    process = started(user_box, "trap '' PIPE; echo ready; yes 2>/dev/null; echo went on >&2")
    process.stdout.close()
    process.stdout = None
    assert process.finish(timeout=8).ok().err == "went on\n"
