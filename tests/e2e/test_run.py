"""The main job, exit statuses, and what a run says and writes about itself."""

import json
import re
import signal

import pytest
from evidence import content_id, receipt_of, verify
from files import names
from harness import POOLED, TIER, TIER_OPTIONS

ANALYSE = """\
import csv, sys
with open(sys.argv[1]) as data:
    total = sum(int(row["joules"]) for row in csv.DictReader(data))
with open("total.txt", "w") as out:
    print(total, file=out)
print("total", total)
"""
IDLE = r" and [\d.]+ [µm]?J idle" if POOLED else ""
SUMMARY = (
    rf"joulebox: completed at {TIER} in [\d.]+ (µs|ms|s), [\d.]+ [µm]?J \(estimated\){IDLE}, "
    r"attestation (?P<id>b3:[\w-]+)…?\n"
)


def test_s1_3_a_run_does_its_work_and_leaves_evidence_that_verifies(limits_box):
    box = limits_box
    box.write("analyse.py", ANALYSE)
    box.write("data.csv", "name,joules\na,40\nb,2\n")
    options = ["--rw", ".", "--memory", "512M", "--timeout", "60s"]
    result = box.joulebox(
        "run", *TIER_OPTIONS, *options, "--", "python3", "analyse.py", "data.csv"
    ).ok()
    assert result.out == "total 42\n"
    assert (box.work / "total.txt").read_text() == "42\n"
    verdict = box.joulebox("verify", "last").ok()
    assert verdict.out == f"valid: completed at {TIER}, signed by this host\n"


def test_the_summary_is_one_line_that_names_the_run(box):
    result = box.run("true", quiet=False).ok()
    summary = re.fullmatch(SUMMARY, result.err)
    assert summary, result.err
    assert result.report["attestation_id"].startswith(summary["id"])
    box.joulebox("verify", result.err.split()[-1]).ok()


def test_quiet_drops_the_summary(box):
    result = box.joulebox("run", "--quiet", "true").ok()
    assert (result.stdout, result.stderr) == (b"", b"")


def test_options_end_at_the_program(user_box):
    result = user_box.run("echo", "--rw", "/", "--quiet", "--", "--help").ok()
    assert result.out == "--rw / --quiet -- --help\n"
    assert result.unit["grants"]["storage"]["write"] == []


def test_arguments_arrive_and_are_attested_byte_for_byte(user_box):
    words = [b"", b"a b", b"\xff\xfe", 'é\n"\\'.encode()]
    result = user_box.run("printf", "%s|", *words).ok()
    assert result.stdout == b"".join(word + b"|" for word in words)
    assert result.unit["entrypoint"]["argv"][2:] == ["", "a b", {"hex": "fffe"}, 'é\n"\\']
    user_box.joulebox("verify", result.bundle_path).ok()


@pytest.mark.parametrize("status", [1, 42, 123, 124, 125, 126, 127, 137, 255])
def test_s7_1_the_units_own_status_is_passed_on_and_attested(user_box, status):
    result = user_box.sh(f"exit {status}").expect(status)
    assert result.outcome == {"kind": "Failed", "exit_code": status}
    user_box.joulebox("verify", "last").ok()


@pytest.mark.parametrize("name", ["TERM", "KILL", "SEGV", "PIPE"])
def test_s7_1_death_by_a_signal_is_128_more_than_its_number(box, name):
    number = signal.Signals[f"SIG{name}"]
    result = box.sh(f"kill -{name} $$").expect(128 + number)
    assert result.outcome == {"kind": "Failed", "signal": number}


@pytest.mark.parametrize(
    ("program", "status", "remedy"),
    [
        ("no-such-program", 127, "not found"),
        ("./absent", 127, "no such file"),
        ("plain.sh", 127, "./plain.sh"),
        ("./plain.sh", 126, "chmod +x"),
        ("./folder", 126, "a folder"),
        ("./orphan.sh", 126, "/no/such/shell"),
        ("./crlf.sh", 126, "line"),
        ("./noise", 126, "noise"),
    ],
)
def test_a_program_that_cannot_start_is_named_and_not_logged(box, program, status, remedy):
    box.write("plain.sh", "#!/bin/sh\n")
    box.write("folder/file")
    box.write("orphan.sh", "#!/no/such/shell\n", 0o755)
    box.write("crlf.sh", "#!/bin/sh\r\ntrue\r\n", 0o755)
    box.write("noise", bytes(range(256)), 0o755)
    result = box.run("--read", ".", program).expect(status)
    assert remedy in result.err
    assert names(box.records) == []
    assert box.joulebox("log", "--json").ok().json == []


def test_a_script_outside_every_grant_runs_but_brings_nothing_along(box):
    box.write("beside.txt", "private")
    script = box.write("job.sh", "#!/bin/sh\necho ran; cat beside.txt\n", 0o755)
    result = box.run("./job.sh").expect(1)
    assert result.out == "ran\n"
    assert str(script) in result.unit["grants"]["storage"]["read"]
    assert result.attestation["image_id"] == content_id(script.read_bytes())


def test_joulebox_need_not_lie_in_a_granted_folder(box):
    result = box.sh(f"test -e {box.binary} || echo unseen").ok()
    assert result.out == "unseen\n"
    box.sh(f"test -e {box.binary}", "--read", box.binary).ok()


def test_the_report_agrees_with_the_evidence(box):
    result = box.python("memory = b'x' * (32 << 20); sum(range(10**6))").ok()
    report = result.report
    assert set(report) == {
        "outcome",
        "tier",
        "attestation_id",
        "bundle",
        "usage",
        "energy",
        "denials",
    }
    assert report["attestation_id"] == verify(result.bundle, result.attestation["host_id"])
    assert report["bundle"] == result.bundle
    assert (report["outcome"], report["tier"]) == ({"kind": "Completed"}, TIER)
    assert report["denials"] == []
    assert set(report["usage"]) == {"wall_us", "cpu_us", "peak_memory_bytes"}
    assert report["usage"]["wall_us"] > 0
    assert report["usage"]["cpu_us"] > 1000
    assert 30 << 20 < report["usage"]["peak_memory_bytes"] < 128 << 20
    [energy] = report["energy"]
    assert energy.pop("method")
    assert [energy] == receipt_of(result.bundle)["devices"]


@pytest.mark.parametrize("option", ["--bundle", "--report"])
class TestOutputFiles:
    def test_an_older_file_is_replaced(self, box, option):
        path = box.write("out.json", "x" * 100_000)
        box.joulebox("run", option, "out.json", "true").ok()
        assert json.loads(path.read_bytes())
        assert names(box.work) == ["out.json"]

    def test_a_refused_run_keeps_the_older_file(self, box, option):
        path = box.write("out.json", "older")
        box.joulebox("run", option, "out.json", "no-such-program").expect(127)
        assert path.read_text() == "older"

    def test_a_place_that_cannot_be_written_is_refused_before_the_run(self, box, option):
        result = box.joulebox("run", option, "absent/out.json", "echo", "ran").expect(125)
        assert "absent" in result.err
        assert result.stdout == b""

    def test_it_may_be_stdout(self, user_box, option):
        with open(user_box.write("seen.json"), "wb") as seen:
            user_box.joulebox("run", option, "/dev/stdout", "true", stdout=seen).ok()
        assert json.loads((user_box.work / "seen.json").read_bytes())

    @pytest.mark.parametrize(
        "plant",
        [
            "rm -f out/run.json; ln -s ../../home/run.json out/run.json",
            "rm -f out/run.json; ln -s ../../home/new.json out/run.json",
            "mv out moved; ln -s ../home out",
            "rm -f out/run.json; mkfifo out/run.json",
        ],
        ids=["link", "dangling-link", "linked-folder", "pipe"],
    )
    def test_it_is_never_written_through_what_the_unit_planted(self, box, option, plant):
        kept = box.write(box.home / "run.json", "kept")
        (box.work / "out").mkdir()
        result = box.joulebox("run", "--rw", ".", option, "out/run.json", "sh", "-ec", plant)
        assert result.status in (0, 123), result
        assert (names(box.home), kept.read_text()) == (["run.json"], "kept")
        box.joulebox("verify", "last", "--require-completed").ok()

    def test_what_the_unit_wrote_there_does_not_pass_for_it(self, box, option):
        forge = "rm -f out.json; echo forged > out.json"
        box.joulebox("run", "--rw", ".", option, "out.json", "sh", "-ec", forge).ok()
        assert json.loads((box.work / "out.json").read_bytes())
