"""What `run --journal` records, where it puts that, and whom it refuses (§8)."""

import os
import signal
import stat
import tempfile
from pathlib import Path

import evidence
import journals
import pytest
from files import names
from harness import wait_until
from wasm import GUESTS, assembled, component


def test_s8_the_root_of_a_chain_of_every_input_is_attested(box):
    module = assembled(box, (GUESTS / "chance.wat").read_text())
    run = box.run("--journal", "j", module, input=b"typed", umask=0).expect(3)
    evidence.verify(run.bundle, run.attestation["host_id"])
    assert stat.S_IMODE((box.work / "j").stat().st_mode) == 0o600
    data = (box.work / "j").read_bytes()
    start, *calls, checkpoint, end = entries = journals.read(data)
    assert journals.write(entries) == data
    assert run.attestation["journal_root"] == journals.root(data)
    assert (start["profile"], start["unit_id"]) == (journals.PROFILE, run.attestation["unit_id"])
    called = ["clock_time_get", "random_get", "fd_read", "fd_write", "proc_exit"]
    assert [call["name"] for call in calls] == called
    assert "".join(call["writes"][0]["hex"] for call in calls[:3]) == run.stdout.hex()
    assert (end["fuel"], end["stdout_bytes"]) == (run.report["usage"]["fuel"], 21)

    memory = bytearray(65536)
    memory[:20] = b"".join(n.to_bytes(4, "little") for n in (80, 48, 64, 21, 21))
    memory[64:85] = run.stdout
    assert checkpoint["state"] == journals.state(memory)
    assert "journal_root" not in box.run(module).attestation


def test_s8_checkpoints_are_periodic_without_any_call(user_box, tool):
    user_box.run("--journal", "j", tool, "sum", 5 * 10**6).ok()
    entries = journals.read((user_box.work / "j").read_bytes())
    fuels = [entry["fuel"] for entry in entries if entry["kind"] == "checkpoint"]
    assert len(fuels) >= 3
    assert max(b - a for a, b in zip([0, *fuels], fuels, strict=False)) < 3 * 10**7 + 1000


def test_s8_a_unit_that_cannot_be_journalled_is_refused(box):
    made = assembled(box, component("(i32.const 0)"))
    for unit, words in [("true", "native program"), (made, "component")]:
        for command, status in [("run", 125), ("plan", 1)]:
            refusal = box.joulebox(command, "--journal", "j", unit).expect(status).err
            assert f"a {words} cannot be journalled, since" in refusal
        box.run(unit, input=b"").ok()
    assert not (box.work / "j").exists()


def test_a_bad_place_is_refused_and_nothing_is_replaced(user_box, tool):
    box = user_box
    box.write("t.wasm", tool.read_bytes())
    box.write("old", "kept")
    box.host("mkfifo", "fifo").ok()
    for options, words in [
        (["--journal", "."], "is a folder"),
        (["--journal", "absent/j"], "cannot be written"),
        (["--journal", "j" * 256], "File name too long"),
        (["--journal", "/dev/null"], "not a regular file"),
        (["--journal", "fifo"], "not a regular file"),
        (["--journal", "t.wasm"], "the module itself"),
        (["--journal", box.state / "j"], "in the state folder"),
        (["--journal", "old", "--bundle", "./old"], "name one file"),
    ]:
        assert words in box.joulebox("run", *options, "t.wasm").expect(125).err, options
    assert names(box.work) == ["fifo", "old", "t.wasm"]
    assert (box.work / "old").read_text() == "kept"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs files of two users")
def test_another_users_file_in_a_sticky_folder_is_refused_before_the_run(user_box, tool):
    with tempfile.TemporaryDirectory(dir=user_box.root.parent) as folder:
        os.chmod(folder, 0o1777)
        theirs = Path(folder, "theirs")
        theirs.touch()
        theirs.chmod(0o666)
        assert "another user's" in user_box.run("--journal", theirs, tool).expect(125).err
        for _ in range(2):
            user_box.run("--journal", theirs.with_name("mine"), tool).ok()


def test_the_unit_neither_sees_nor_changes_its_journal(box, tool):
    assert box.run("--rw", ".", "--journal", "j", tool, "ls", ".").ok().out.split() == [".", ".."]
    run = box.run("--rw", ".", "--journal", "j", tool, "put", "j", input=b"mine").ok()
    box.joulebox("verify", run.bundle_path, "--journal", "j").ok()
    assert names(box.work) == ["j"]


def test_it_is_streamed_to_disk_in_bounded_memory(user_box, tool):
    box, chunk = user_box, bytes(range(256)) * 4096
    options = ["--memory", "48M", "--rw", ".", "--journal", "j"]
    process = box.popen(*options, tool, "put", "copy", stdin=-1)

    def feed(mebibytes):
        """Gives the Supervisor's peak in KiB."""
        for _ in range(mebibytes):
            process.stdin.write(chunk)
        with open(f"/proc/{process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))

    early = feed(8)
    assert feed(24) - early < 4096
    process.finish(b"").ok()
    assert (box.work / "j").stat().st_size > 32 * len(chunk)


def test_a_killed_supervisor_leaves_the_older_file_and_no_draft(user_box, tool):
    user_box.write("j", "older")
    process = user_box.popen("--journal", "j", tool, "wait")
    process.line()
    process.send_signal(signal.SIGKILL)
    wait_until(lambda: process.poll() is not None)
    assert (names(user_box.work), (user_box.work / "j").read_text()) == (["j"], "older")


def test_s8_a_full_disk_ends_the_run_and_no_root_is_attested(box, tool):
    (box.work / "disk").mkdir()
    box.write("large", bytes(8 << 20))
    script = """
        mount -t tmpfs -o size=256k tmpfs disk || exit
        for file in large /dev/null; do
            "$0" run --journal disk/j --bundle "${file##*/}.json" "$1" echo <$file >/dev/null
            echo $? $(ls -A disk)
        done
    """
    result = box.host("unshare", "-Urm", "sh", "-c", script, box.binary, tool).ok()
    assert result.out == "123\n0 j\n"
    assert "disk/j: cannot be written: No space left on device" in result.err
    sealed = box.joulebox("verify", "--json", "large.json").ok()
    assert '"cancelled"' in sealed.out
    assert "journal_root" not in (box.work / "large.json").read_text()
    assert "journal_root" in (box.work / "null.json").read_text()


def test_a_limit_on_the_size_of_files_is_an_error_and_no_signal(user_box, tool):
    user_box.run(tool).ok()
    user_box.run("--journal", "j", tool).ok()
    options = ["--journal", "large", tool, "echo"]
    result = user_box.run(*options, input=bytes(12 << 20), wrapper=["prlimit", "--fsize=4000000"])
    assert "File too large" in result.expect(123).err
    assert names(user_box.work) == ["j"]
