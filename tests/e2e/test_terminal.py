"""A unit on a terminal behaves as a plain program does there, but on a pty of its own."""

import contextlib
import os
import signal
import subprocess
import termios
import time

import pytest
from harness import PYTHON, TIER, TIER_OPTIONS, wait_until
from kernel import descendants, state_of
from terminal import CTRL_C, CTRL_D, CTRL_Z, Terminal

CANCELLED = {"kind": "Terminated", "breach": "cancelled"}
OPTIONS = " ".join(TIER_OPTIONS)


@pytest.fixture
def terminal(uid):
    with contextlib.closing(Terminal(uid)) as opened:
        yield opened


@pytest.fixture
def start(box, terminal):
    """start(SCRIPT, *OPTIONS) runs sh in a unit on the terminal. Keywords redirect its streams."""
    return lambda script, *options, **streams: box.popen(
        *options, "sh", "-c", script, **terminal.session | streams
    )


class Shell:
    """An interactive bash, in which `run` stands for `joulebox run --quiet`."""

    PROMPT = "outer> "

    def __init__(self, box, terminal):
        self.terminal = terminal
        variables = {"PS1": self.PROMPT, "TERM": "dumb", "HISTFILE": ""}
        self.process = box.spawn("bash", "--norc", "-i", env=variables, **terminal.session)
        terminal.expect(self.PROMPT)
        self.command(f"alias run='{box.binary} run --quiet {OPTIONS}'")

    def command(self, line):
        """Types a line, and gives what it printed before the next prompt."""
        self.enter(line)
        return self.prompt()

    def enter(self, line):
        self.terminal.type(f"{line}\n")
        self.terminal.expect("\n")

    def prompt(self):
        return self.terminal.until(self.PROMPT).replace("\r\n", "\n")

    @property
    def job(self):
        return descendants(self.process.pid)[0]


@pytest.fixture
def shell(limits_box, terminal):
    opened = Shell(limits_box, terminal)
    yield opened
    for pid in descendants(opened.process.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_the_units_streams_are_a_private_terminal(start, terminal):
    process = start("test -t 0 -a -t 1 -a -t 2 && echo /dev/pts/* $(stat -Lc %d /dev/stdin).")
    names, device = terminal.expect(r"(.*) (\d+)\.\r\n").groups()
    assert names == "/dev/pts/0 /dev/pts/ptmx"
    assert int(device) != os.fstat(terminal.slave).st_dev
    process.finish().ok()


@pytest.mark.parametrize(
    ("stream", "terminals"), [("stdin", "1 2"), ("stdout", "0 2"), ("stderr", "0 1")]
)
def test_a_redirected_stream_is_no_terminal(start, terminal, stream, terminals):
    script = 'for n in 0 1 2; do test -t $n && all="$all $n"; done; echo $all. >/dev/tty'
    process = start(script, **{stream: subprocess.PIPE})
    assert terminal.expect(r"(.*)\.\r\n")[1] == terminals
    process.finish().ok()


def test_without_a_terminal_there_is_no_dev_tty(box):
    assert box.sh("test -t 0 || test -t 1 || true </dev/tty || echo none").ok().out == "none\n"


def test_typed_input_is_edited_and_echoed_once(start, terminal):
    process = start('echo ready; read line; echo "got $line"; cat; echo end')
    terminal.expect("ready\r\n")
    terminal.type("hello\r")
    assert terminal.until("got hello\r\n") == "hello\r\n"
    terminal.type("ax\x7fb\r" + CTRL_D)
    terminal.expect("\nab\r\nend\r\n")
    process.finish().ok()


def test_input_typed_before_the_start_arrives(start, terminal):
    terminal.type("early\n" + CTRL_D)
    terminal.expect("early\r\n")
    process = start("tr a-z A-Z")
    terminal.expect("EARLY\r\n")
    process.finish(timeout=10).ok()


def test_a_password_is_read_from_dev_tty_unseen(start, terminal):
    script = "stty -echo </dev/tty; echo ready >/dev/tty; read word </dev/tty; echo ${#word} $(cat)"
    process = start(script, stdin=subprocess.PIPE)
    terminal.expect("ready\r\n")
    time.sleep(0.2)
    terminal.type("secret\r")
    process.finish(b"piped").ok()
    assert terminal.until("6 piped\r\n") == ""


def test_a_large_paste_arrives_whole(start, terminal):
    process = start("stty -echo; echo ready; wc -c")
    terminal.expect("ready\r\n")
    for _ in range(2000):
        terminal.type("x" * 99 + "\r")
    terminal.type(CTRL_D)
    assert terminal.expect(r"(\d+)\r\n")[1] == "200000"
    process.finish().ok()


def test_output_at_the_very_end_is_not_lost(start, terminal):
    process = start("seq 20000")
    assert terminal.until("20000\r\n") == "".join(f"{n}\r\n" for n in range(1, 20000))
    process.finish().ok()


def test_the_window_size_follows_the_terminal(start, terminal):
    terminal.resize(31, 113)
    process = start("trap 'stty size; exit' WINCH; stty size; while :; do sleep 0.05; done")
    terminal.expect("31 113\r\n")
    terminal.resize(50, 132)
    terminal.expect("50 132\r\n")
    process.finish()


def test_ctrl_c_cancels_the_run(start, terminal):
    process = start("echo ready; exec sleep 25")
    terminal.expect("ready")
    terminal.type(CTRL_C)
    result = process.finish(timeout=8)
    assert result.status in (130, -signal.SIGINT)
    assert result.outcome == CANCELLED


@pytest.mark.parametrize("streams", [{}, {"stdin": subprocess.DEVNULL}], ids=["typed", "no-input"])
def test_after_ctrl_c_the_unit_may_clean_up_but_never_succeeds(start, terminal, streams):
    script = "trap 'sleep 0.1; echo cleaned; exit 0' INT; sleep 25 & echo ready; wait"
    process = start(script, **streams)
    terminal.expect("ready")
    terminal.type(CTRL_C)
    terminal.expect("cleaned")
    result = process.finish(timeout=8)
    assert result.status in (130, -signal.SIGINT)
    assert result.outcome == CANCELLED


def test_ctrl_c_is_a_plain_key_for_a_unit_in_raw_mode(start, terminal):
    process = start("stty raw -echo; echo ready; od -An -N2 -tx1")
    terminal.expect("ready")
    time.sleep(0.2)
    terminal.type(CTRL_C + CTRL_Z)
    terminal.expect("03 1a")
    process.finish().ok()


def test_a_hangup_cancels_the_run(start, terminal):
    process = start("echo ready; exec sleep 25")
    terminal.expect("ready")
    terminal.hang_up()
    assert process.finish(timeout=8).outcome == CANCELLED


@pytest.mark.users_in_turn
@pytest.mark.parametrize("ending", ["exit", "crash", "breach", "signal"])
def test_the_terminals_modes_are_restored(start, terminal, ending):
    before = terminal.modes
    last = {"exit": "true", "crash": "kill -KILL $$"}.get(ending, "sleep 25")
    limit = ["--timeout", "500ms"] * (ending == "breach")
    process = start(f"stty raw -echo intr ^X; echo ready; {last}", *limit)
    terminal.expect("ready")
    if ending == "signal":
        wait_until(lambda: terminal.modes != before)
        process.terminate()
    process.finish(timeout=8)
    assert terminal.modes == before


def test_the_unit_starts_with_the_terminals_modes(start, terminal):
    modes = terminal.modes
    modes[6][termios.VERASE] = b"\x08"
    termios.tcsetattr(terminal.slave, termios.TCSANOW, modes)
    process = start("stty -a")
    terminal.expect(r" erase = \^H;")
    process.finish().ok()


def test_a_python_repl_survives_ctrl_c(box, terminal):
    process = box.popen(PYTHON, "-q", env={"TERM": "dumb"}, **terminal.session)
    terminal.expect(">>> ")
    terminal.type("import time; print(6 * 7); [time.sleep(0.05) for _ in range(500)]\r")
    terminal.expect("42\r\n")
    terminal.type(CTRL_C)
    terminal.expect("(?s)KeyboardInterrupt.*>>> ")
    terminal.type("2 ** 10\r")
    terminal.expect("(?s)1024\r\n.*>>> ")
    terminal.type(CTRL_D)
    assert process.finish().ok().outcome == {"kind": "Completed"}


def test_a_shell_inside_has_job_control(limits_box, terminal):
    options = "--env", "PS1=inner> ", "--env", "TERM=dumb"
    process = limits_box.popen(*options, "bash", "--norc", "-i", **terminal.session)
    assert terminal.until("inner> ") == ""
    terminal.type("sh -c 'echo $((6 * 7)); exec cat'\r")
    terminal.expect("42\r\n")
    terminal.type(CTRL_Z)
    terminal.expect("(?s)Stopped.*inner> ")
    terminal.type("fg\r")
    terminal.expect("exec cat'\r\n")
    terminal.type("twice\r")
    terminal.expect("twice\r\ntwice\r\n")
    terminal.type(CTRL_C)
    terminal.expect("inner> ")
    terminal.type("exit 7\r")
    assert process.finish().expect(7).outcome == {"kind": "Failed", "exit_code": 7}


# Without exec, which S0 and S1 refuse. The ticks come from a thread in another session.
TICKER = """
import os, threading, time
def tick():
    for _ in range(1250):
        with open("ticks", "a") as ticks:
            ticks.write(".")
        time.sleep(0.02)
if os.fork() == 0:
    os.setsid()
    threading.Thread(target=tick).start()
else:
    time.sleep(25)
"""
tiers = pytest.mark.parametrize("tier", ["S0", "S1", "S2"] if TIER == "S2" else [TIER])


def start_ticking(box, shell, tier, redirection=""):
    box.write("ticker", TICKER)
    shell.enter(f"run --tier {tier} --rw . {PYTHON} -IS ticker {redirection}")
    wait_until((box.work / "ticks").exists)
    return box.work / "ticks"


@pytest.mark.users_in_turn
@tiers
@pytest.mark.parametrize("redirection", ["", "</dev/null"], ids=["typed", "no-input"])
def test_ctrl_z_freezes_the_whole_unit_until_fg(limits_box, shell, terminal, tier, redirection):
    ticks = start_ticking(limits_box, shell, tier, redirection)
    terminal.type(CTRL_Z)
    assert "Stopped" in shell.prompt()
    time.sleep(0.1)
    frozen_at = ticks.stat().st_size
    assert shell.command("sleep 0.3; echo usable") == "usable\n"
    assert ticks.stat().st_size == frozen_at
    shell.enter("fg")
    wait_until(lambda: ticks.stat().st_size > frozen_at + 2)
    terminal.type(CTRL_C)
    shell.prompt()
    assert shell.command("echo $?") == "130\n"


@tiers
def test_typing_reaches_the_unit_again_after_each_fg(shell, terminal, tier):
    shell.enter(f"run --tier {tier} sh -c 'echo ready; while read x; do echo \"<$x>\"; done'")
    terminal.expect("ready")
    for word in ("again", "and again"):
        terminal.type(CTRL_Z)
        assert "Stopped" in shell.prompt()
        shell.enter("fg")
        terminal.expect("done'\r\n")
        terminal.type(f"{word}\r")
        terminal.expect(f"<{word}>")
    terminal.type(CTRL_D)
    shell.prompt()
    assert shell.command("echo $?") == "0\n"


@tiers
def test_a_program_that_takes_ctrl_z_as_a_key_can_stop_itself(shell, terminal, tier):
    """As an editor does."""
    code = (
        'import os, tty; tty.setraw(0); print("in", "raw mode"); os.read(0, 1); os.kill(0, 20); '
        'print("went", "on")'
    )
    shell.enter(f"run --tier {tier} {PYTHON} -ISc '{code}'")
    terminal.expect("in raw mode")
    terminal.type(CTRL_Z)
    stopped = shell.prompt()
    assert "Stopped" in stopped and "went on" not in stopped
    assert "went on" in shell.command("fg")


@pytest.mark.users_in_turn
@tiers
def test_a_stopped_run_goes_on_with_bg_and_ends_with_kill(limits_box, shell, terminal, tier):
    ticks = start_ticking(limits_box, shell, tier)
    terminal.type(CTRL_Z)
    shell.prompt()
    job, frozen_at = shell.job, ticks.stat().st_size
    shell.command("bg")
    wait_until(lambda: ticks.stat().st_size > frozen_at + 2)
    shell.command("kill -TSTP %1")
    wait_until(lambda: state_of(job) == "T")
    unit = descendants(job)
    shell.command("kill %1")
    wait_until(lambda: not any(map(state_of, [job, *unit])))
    assert "cancelled" in limits_box.joulebox("verify", "last").ok().out


@pytest.mark.slow
@tiers
def test_s5_1_a_timeout_ends_a_stopped_run(limits_box, shell, terminal, tier):
    shell.enter(f"run --tier {tier} --timeout 1500ms sh -c 'echo ready; read line'")
    terminal.expect("ready")
    job = shell.job
    terminal.type(CTRL_Z)
    shell.prompt()
    wait_until(lambda: not state_of(job))
    assert "wall_time_ms" in limits_box.joulebox("verify", "last").ok().out
    assert "usable\n" in shell.command("echo usable")


@pytest.mark.parametrize("tier", ["S0", "S1"])
def test_a_stopped_unit_dies_with_a_killed_supervisor(limits_box, shell, terminal, tier):
    start_ticking(limits_box, shell, tier)
    terminal.type(CTRL_Z)
    shell.prompt()
    unit = descendants(shell.job)
    shell.command("kill -KILL %1")
    wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in unit))


def test_a_background_run_prints_and_ends(shell, terminal):
    shell.enter("run sh -c 'echo $((6 * 7))' & wait $!; echo status $?")
    terminal.expect(r"(?s)42\r+\n.*status 0")


def test_a_background_run_leaves_the_keyboard_alone_until_fg(shell, terminal):
    shell.enter("run sh -c 'echo ready; read line; echo \"<$line>\"' &")
    terminal.expect("ready")
    terminal.type("echo $((6 * 7))\r")
    terminal.expect("42\r\n")
    shell.prompt()
    shell.enter("fg")
    terminal.expect("line>\"'\r\n")
    terminal.type("hello\r")
    terminal.expect("<hello>")


def test_a_pipeline_keeps_the_keyboard_while_the_unit_does_not_read(shell, terminal):
    pager = '(read first; echo $first; read key </dev/tty; echo "<$key>")'
    shell.enter(f"run sh -c 'echo ready; sleep 0.5' | {pager}")
    terminal.expect("ready\r\n")
    terminal.type("q\r")
    terminal.expect("<q>\r\n")


def test_a_unit_in_a_pipeline_gets_the_keyboard_when_it_reads(shell, terminal):
    shell.enter("run sh -c 'echo ready; read line; echo \"<$line>\"' | cat")
    terminal.expect("ready")
    terminal.type("hello\r")
    terminal.expect("<hello>\r\n")


@pytest.mark.users_in_turn
@pytest.mark.parametrize("caller", [".", "bash", "sh"])
@pytest.mark.parametrize("redirection", ["", "</dev/null"], ids=["typed", "no-input"])
def test_ctrl_c_ends_a_loop_of_runs(limits_box, shell, terminal, caller, redirection):
    run = f'{limits_box.binary} run {OPTIONS} sh -c "echo round $n; exec sleep 25" {redirection}'
    limits_box.write("loop", f"for n in 1 2; do {run}; done")
    shell.enter(f"{caller} ./loop")
    terminal.expect("round 1")
    terminal.type(CTRL_C)
    assert "round 2" not in shell.prompt()
    assert "cancelled" in wait_until(lambda: limits_box.joulebox("verify", "last").out)
