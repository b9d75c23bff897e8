"""The Python package, on the built program."""

import asyncio
import gc
import importlib
import io
import json
import math
import os
import pickle
import shutil
import socket
import subprocess
import textwrap
import typing
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from accelerators import Rig
from api_server import SECRET, serving
from fake_tokens import NONCE, Arm, Nvidia
from fake_vendor import MEASUREMENT, REPORT_DATA, Amd, rig
from harness import PYTHON, REPOSITORY, wait_until
from model import StubServer
from wasm import ENOTCAPABLE, compiled

SLEEPER = ["sh", "-c", "echo up; exec sleep 60"]


@pytest.fixture
def joulebox(monkeypatch, make_box):
    """The package in this process, with a scratch state folder and working directory."""
    box = make_box(os.geteuid())
    for name, value in (box.env | {"JOULEBOX_PROGRAM": box.binary}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(box.work)
    monkeypatch.syspath_prepend(REPOSITORY / "sdk/python")
    return importlib.import_module("joulebox")


@pytest.fixture(scope="session")
def script(tools, binary):
    """script(box, code) runs a Python program of its own that has the package."""
    site = shutil.copytree(REPOSITORY / "sdk/python", tools / "site")

    def run(box, code, wrapper=()):
        variables = {"PYTHONPATH": site, "PATH": f"{binary.parent}:{box.env['PATH']}"}
        python = [*wrapper, PYTHON, "-W", "error"]
        return box.host(*python, "-c", textwrap.dedent(code), env=variables)

    return run


def logged_outcome():
    command = [os.environ["JOULEBOX_PROGRAM"], "verify", "last", "--json"]
    shown = subprocess.run(command, capture_output=True, check=False)
    return json.loads(shown.stdout).get("outcome", {})


def logged_breach():
    return logged_outcome().get("breach")


def test_the_example(script, box):
    lines = script(box, (REPOSITORY / "examples/embed.py").read_text()).ok().out.splitlines()
    assert lines[:3] == ["apple", "fig", "pear"]
    assert lines[3].startswith("verified at S2")
    assert lines[4:] == [
        "stdout: working",
        "it was terminated (cancelled)",
        "91: 7 13",
        "1001: 7 11 13",
    ]


def test_a_result_has_the_report_as_objects(joulebox):
    result = joulebox.run(["sh", "-c", "cat; echo aside >&2; exit 3"], input=b"\0\xff" * 200_000)
    assert (result.stdout, result.stderr) == (b"\0\xff" * 200_000, b"aside\n")
    assert result.outcome == joulebox.Outcome("Failed", exit_code=3)
    assert (result.ok, result.truncated, result.tier) == (False, False, "S2")
    assert result.usage.wall_us > 0
    assert result.energy[0].device == "Cpu"
    assert result.joules == result.energy[0].estimated_uj / 1e6 > 0
    assert "failed (exit 3) at S2" in result.notes[-1]
    with pytest.raises(joulebox.UnitFailed, match=r"failed \(exit 3\)") as raised:
        result.check()
    assert pickle.loads(pickle.dumps(raised.value)).result == result


def test_a_denial_names_its_option_and_the_keyword_allows_it(joulebox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        Path("data").write_text("rows")
        argv = ["bash", "-c", f"cat data && exec 3<>/dev/tcp/127.0.0.1/{port}"]
        (denial,) = joulebox.run(argv, explain=True).denials
        assert denial == joulebox.Denial("storage", denial.target, f"--read {os.getcwd()}/data")
        assert joulebox.run(argv, read="data", net=f"localhost:{port}").check().stdout == b"rows"


def test_keywords_reach_the_attested_unit(joulebox, monkeypatch):
    monkeypatch.setenv("PASSED", "unrecorded")
    here = Path.cwd()
    for name in ("[id]", "i", "out"):
        (here / name).mkdir()
    result = joulebox.run(
        ["sh", "-c", 'echo "$SET $PASSED $PWD"'],
        grants={"extends": "default", "compute": {"cpu_time_ms": 70_000}},
        read=[Path("[id]"), "*.csv"],
        rw=here / "out",
        mount={here / "out": "/job"},
        cwd="/job",
        env={"SET": "--no-exec"},
        pass_env="PASSED",
        memory=64 << 20,
        timeout=timedelta(minutes=1.5),
        energy=250.5,
        max_processes=9,
        no_exec=False,
        net=None,
        options=["--deny=out/key"],
    )
    assert result.stdout == b"--no-exec unrecorded /job\n"
    assert b"unrecorded" not in result.bundle
    grants = json.loads(result.bundle)["unit"]["grants"]
    assert grants["compute"] == {
        "devices": ["Cpu"],
        "cpu_time_ms": 70_000,
        "memory_bytes": 64 << 20,
        "wall_time_ms": 90_000,
        "energy_budget_uj": 250_500_000,
    }
    ours = [glob for glob in grants["storage"]["read"] if glob.startswith(str(here))]
    assert ours == [f"{here}/*.csv", f"{here}/\\[id\\]/**", f"{here}/out/**"]
    assert grants["process"]["exec"]
    assert grants["storage"]["deny"]


def test_the_program_plans_what_the_keywords_for_services_say(joulebox, user_box):
    options = importlib.import_module("joulebox._options")
    keywords = {"kv": ["a/", "b/"], "inference": True, "device": "Gpu", "display": (640, 480)}
    words = options.words(keywords | {"vnc": 5901, "browser": "https://example.com"})
    grants = user_box.joulebox("plan", "--json", *words).ok().json["grants"]
    assert grants["kv"]["prefixes"] == ["a/", "b/"]
    assert grants["host"]["inference"]
    assert "Gpu" in grants["compute"]["devices"]
    assert grants["display"] == {"enabled": True, "vnc": True, "max_width": 640, "max_height": 480}
    assert grants["browser"]["origins"] == ["https://example.com"]
    known = user_box.joulebox("run", "--help").ok().out.split()
    assert [name for name in map(options.option_name, options.SPELLINGS) if name not in known] == []
    others = {"input", "stdin", "stdout", "stderr", "max_output", "options"}
    assert typing.get_type_hints(joulebox.Options).keys() == options.SPELLINGS.keys() | others


@pytest.mark.parametrize("version", ["sys.version_info", "(3, 10, 0)"])
def test_every_public_annotation_can_be_evaluated(user_box, script, version):
    code = f"""
        import inspect, sys, typing
        sys.version_info = {version}
        import joulebox
        for name in joulebox.__all__:
            public = getattr(joulebox, name)
            for part in [public, *filter(inspect.isfunction, vars(public).values())]:
                if part.__module__.startswith("joulebox"):
                    typing.get_type_hints(part)
        print(typing.get_type_hints(joulebox.run)["return"].__name__)
    """
    assert script(user_box, code).out == "Result\n"


def test_the_services_work_and_the_vnc_password_comes_while_the_unit_runs(joulebox):
    put = "curl -fsS -X PUT -d kept $JOULEBOX_KV/a/k >/dev/null && curl -fsS $JOULEBOX_KV/a/k"
    assert joulebox.run(["sh", "-c", put], kv="a/").check().stdout == b"kept"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with joulebox.start(SLEEPER, display=(320, 200), vnc=port) as run:
        assert len(run.vnc_password()) == 8
        assert next(iter(run)) == ("stdout", b"up\n")
        with socket.create_connection(("127.0.0.1", port), 30) as viewer:
            assert viewer.recv(4) == b"RFB "
    assert run.vnc_password() not in "".join(run.wait().notes)
    with pytest.raises(joulebox.Refused, match="no display"):
        joulebox.start(SLEEPER, vnc=port).vnc_password()


def test_a_model_and_an_origin_are_reached_only_with_their_keywords(
    joulebox, make_box, monkeypatch
):
    host = make_box(os.geteuid())
    server = StubServer(host, "127.0.0.1")
    monkeypatch.setenv("JOULEBOX_CONFIG", str(host.env["JOULEBOX_CONFIG"]))
    origin = f"http://127.0.0.1:{server.place}"
    for url, keywords in [
        ("$OPENAI_BASE_URL", {"inference": True}),
        (f"{origin}/v1", {"browser": origin}),
    ]:
        argv = ["sh", "-c", f"curl -fsS {url}/models"]
        assert joulebox.run(argv, **keywords).check().stdout == b'{"path": "/v1/models"}'
        assert not joulebox.run(argv).ok


@pytest.mark.parametrize(
    ("script", "allowing", "denying"),
    [
        ("echo a > d/f", {"write": "d"}, {"read": "d"}),
        ("rm -f d/f", {"read": "d", "delete": "d"}, {"read": "d", "write": "d"}),
        ("cat d/f", {"rw": "d", "deny_write": "d/f"}, {"rw": "d", "deny": Path("d/f")}),
        ("echo a > d/f", {"rw": "d"}, {"rw": "d", "deny_write": ["d/*"]}),
        ("/bin/true", {"no_exec": False}, {"no_exec": True}),
        ("/bin/true", {"allow_exec": ["sh", Path("/bin/true")]}, {"allow_exec": "sh"}),
        ("/bin/true", {"deny_exec": Path("/bin/cat")}, {"deny_exec": Path("/bin/true")}),
        ("curl -fs -X PUT -d a $JOULEBOX_KV/a/k", {"kv": "a/"}, {"kv_read": "a/"}),
        ("sleep 0.2", {"timeout": 60}, {"timeout": 0.02}),
        ("seq 9999999 > /dev/null", {"cpu_time": "1m"}, {"cpu_time": timedelta(milliseconds=1)}),
    ],
)
def test_a_keyword_decides_what_the_unit_can_do(joulebox, script, allowing, denying):
    Path("d").mkdir()
    Path("d/f").write_text("a")
    assert not joulebox.run(["sh", "-c", script], **denying).ok
    joulebox.run(["sh", "-c", script], **allowing).check()


def test_a_tier_inputs_and_ceilings_on_io_are_attested(joulebox):
    Path("data").write_text("rows")
    result = joulebox.run(["true"], tier="S3", read="data", inputs=[Path("data")])
    assert joulebox.verify(result.bundle, inputs=b"rows").tier == "S3"
    try:
        result = joulebox.run(["true"], read=".", max_iops=5000, max_read_bps=64 << 20)
    except joulebox.Refused as refusal:  # this host cannot throttle
        assert "--max-" in str(refusal) and "expected" not in str(refusal)
    else:
        storage = json.loads(result.bundle)["unit"]["grants"]["storage"]
        assert (storage["max_iops"], storage["max_read_bps"]) == (5000, 64 << 20)


def test_a_module_goes_without_the_clock_or_randomness(joulebox, tools):
    for keyword, sense in (("no_clock", "time"), ("no_random", "random")):
        result = joulebox.run([compiled(tools, "tool"), "senses", "."], read=".", **{keyword: True})
        assert f"{sense} {ENOTCAPABLE} 0" in result.check().stdout.decode()
        assert len(result.denials) == 1 and result.usage.fuel > 0


def test_a_credential_is_added_and_a_port_is_shown(joulebox):
    with serving() as server:
        words = [os.environ["JOULEBOX_PROGRAM"], "secret", "set", "api", "--for", server.endpoint]
        subprocess.run(words, input=SECRET.encode(), check=True)
        result = joulebox.run(["curl", "-s", server.url], net=server.endpoint, credential="api")
    assert result.stdout == b"welcome\n"
    port = server.server_port
    code = (
        f"import socket; s = socket.create_server(('', {port})); print(); s.accept()[0].send(b'a')"
    )
    with joulebox.start([PYTHON, "-uISc", code], listen=port) as run:
        next(iter(run))
        with socket.create_connection(("127.0.0.1", port), 30) as client:
            assert client.recv(1) == b"a"


def test_a_device_has_its_own_energy(script, user_box):
    rig = Rig(user_box)
    rig.npu()
    code = """
        import joulebox
        result = joulebox.run(["true"], device="npu").check()
        print(*[each.device for each in joulebox.verify(result.bundle).energy])
    """
    assert script(user_box, code, wrapper=rig.enter).ok().out == "Cpu Npu\n"


def test_a_python_that_was_built_for_old_systems_will_do(joulebox, monkeypatch):
    for name in ("memfd_create", "pidfd_open", "P_PIDFD"):
        monkeypatch.delattr(os, name, raising=False)
    children = Path("/proc/thread-self/children")
    gc.collect()  # or a file that an earlier test dropped could be closed meanwhile
    before = os.listdir("/proc/self/fd"), children.read_text()
    result = joulebox.run(["cat"], input="kept")
    joulebox.verify(result.bundle, stdout=b"kept")
    assert (os.listdir("/proc/self/fd"), children.read_text()) == before


def test_a_path_object_is_never_looked_up_on_the_path(joulebox):
    program = Path("./true")
    program.write_text("#!/bin/sh\necho ours $1\n")
    program.chmod(0o755)
    assert joulebox.run([program, program]).stdout == b"ours true\n"
    assert joulebox.run(["true"]).check().stdout == b""


def test_a_loop_that_is_left_and_taken_up_again_misses_nothing(joulebox):
    with joulebox.start(["sh", "-c", "echo a; echo b >&2; exit 1"]) as run:
        wait_until(lambda: logged_outcome().get("exit_code"))
        assert {next(iter(run)), *run} == {("stdout", b"a\n"), ("stderr", b"b\n")}


def test_refusals_and_mistakes_raise(joulebox):
    gc.collect()  # or a file that an earlier test dropped could be closed meanwhile
    descriptors = os.listdir("/proc/self/fd")
    for kind, reason, argv, options in [
        (joulebox.Refused, "--memory lots", ["true"], {"memory": "lots"}),
        (joulebox.Refused, "the grants: .*storge", ["true"], {"grants": {"storge": {}}}),
        (joulebox.Refused, "--env needs a value", ["true"], {"options": ["--env", "--no-exec"]}),
        (joulebox.Refused, "limit of zero", ["true"], {"timeout": 0.0}),
        (joulebox.ProgramNotFound, "--help", ["--help"], {}),
        (joulebox.ProgramNotRunnable, "/etc/passwd", ["/etc/passwd"], {}),
        (TypeError, "no shell", "echo hi", {}),
        (TypeError, "no shell", Path("/bin/true"), {}),
        (joulebox.Refused, "too long", ["true", "x" * (4 << 20)], {}),
        (ValueError, "max_output", ["true"], {"max_output": 1e6}),
        (TypeError, "memroy", ["true"], {"memroy": None}),
        (TypeError, "no_exec: expected True or False", ["true"], {"no_exec": "no"}),
        (ValueError, "allow_exec: an empty list", ["true"], {"allow_exec": []}),
        (ValueError, "challenge: expected 32 bytes", ["true"], {"challenge": b"short"}),
        (ValueError, "pass_env", ["true"], {"pass_env": "A=b"}),
        (ValueError, "options", ["true"], {"options": ["--", "false"]}),
        (ValueError, "timeout: cannot be", ["true"], {"timeout": -math.inf}),
        (TypeError, "read: .*mapping", ["true"], {"read": {".": False}}),
        (TypeError, "input: expected bytes", ["true"], {"input": io.BytesIO()}),
        (ValueError, "stdin: .*`input`", ["true"], {"stdin": io.BytesIO()}),
        (ValueError, "stdout: .*leave it out", ["true"], {"stdout": subprocess.PIPE}),
        (TypeError, "stderr: .*leave it out", ["true"], {"stderr": True}),
        *[
            (ValueError, f"{keyword}: ~", ["true"], {keyword: Path("~/x")})
            for keyword in ("read", "deny", "cwd", "inputs", "grants")
        ],
        (ValueError, "mount: ~", ["true"], {"mount": {Path("~"): "/job"}}),
        (ValueError, "null", ["echo", "a\0b"], {}),
    ]:
        with pytest.raises(kind, match=reason):
            joulebox.run(argv, **options)
    with pytest.raises(joulebox.Refused):
        list(joulebox.start(["true"], memory="lots"))
    assert os.listdir("/proc/self/fd") == descriptors


@pytest.mark.parametrize("status", [123, 125, 126, 127])
def test_a_unit_cannot_pass_for_a_refusal(joulebox, status):
    result = joulebox.run(["sh", "-c", f"echo 'joulebox: refused' >&2; exit {status}"])
    assert result.outcome.exit_code == status


def test_output_is_bounded_or_goes_to_a_file(joulebox):
    result = joulebox.run(["head", "-c", "300000", "/dev/zero"], max_output=10)
    assert (result.ok, result.stdout, result.truncated) == (True, bytes(10), True)
    Path("in").write_text("through")
    with open("in") as source, open("out", "w") as sink:
        assert joulebox.run(["cat"], stdin=source, stdout=sink).stdout == b""
    assert Path("out").read_text() == "through"
    with open("/dev/full", "w") as full, pytest.raises(joulebox.NotStored) as raised:
        joulebox.run(["echo", "lost"], stdout=full)
    assert joulebox.verify(raised.value.result.bundle, stdout=b"lost\n")


def test_a_run_goes_on_after_a_wait_times_out_and_ends_with_its_block(joulebox):
    with joulebox.start(["sh", "-c", "trap '' TERM; echo up; sleep 60"]) as run:
        assert next(iter(run)) == ("stdout", b"up\n")
        with pytest.raises(TimeoutError):
            run.wait(0.01)
    assert run.wait().outcome.breach == "cancelled"
    assert joulebox.start(["true"]).wait(math.inf).ok


def test_a_run_that_is_dropped_is_cancelled(joulebox):
    run = joulebox.start(SLEEPER)
    next(iter(run))
    with run._channel.dup():  # as a worker of multiprocessing would have
        del run
        gc.collect()
        assert wait_until(logged_breach) == "cancelled"


def test_async_runs_stream_side_by_side_and_end_with_their_task(joulebox):
    async def main():
        reader, writer = os.pipe()
        async with joulebox.start(["cat"], stdin=reader) as first:
            await joulebox.run_async(["echo", "relayed"], stdout=writer)
            os.close(reader)
            os.close(writer)
            assert [chunk async for chunk in first] == [("stdout", b"relayed\n")]
            assert (await first.wait_async()).ok
        task = asyncio.create_task(joulebox.run_async(["sh", "-c", ">up; exec sleep 60"], rw="."))
        while not os.path.exists("up") and not task.done():
            await asyncio.sleep(0.005)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert logged_breach() == "cancelled"


def test_threads_run_side_by_side(joulebox):
    with ThreadPoolExecutor(6) as pool:
        outputs = pool.map(lambda n: joulebox.run(["cat"], input=str(n)).stdout, range(18))
        assert list(outputs) == [b"%d" % n for n in range(18)]


def test_it_works_in_a_daemon(script, user_box):
    code = """
        import joulebox, os, signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.closerange(0, 3)
        result = joulebox.run(["cat"], input="kept")
        joulebox.verify(result.bundle, stdout=b"kept")
        try:
            joulebox.verify(result.bundle, stdout=b"other")
        except joulebox.Invalid:
            os._exit(7)
    """
    script(user_box, code).expect(7)


def test_a_bundle_verifies_only_as_what_it_was(joulebox):
    Path("data").write_text("rows")
    challenge = os.urandom(32)
    argv = ["sh", "-c", "cat $0; exit 1", "data", os.fsdecode(b"\xff")]
    result = joulebox.run(argv, read="data", challenge=challenge)
    Path("run.json").write_bytes(result.bundle)
    wanted = {"key": joulebox.host_key(), "challenge": challenge, "stdout": b"rows"}
    for form in (
        result.bundle,
        result.bundle.decode(),
        json.loads(result.bundle),
        Path("run.json"),
    ):
        claims = joulebox.verify(form, inputs=["data", b"rows"], min_tier="S2", **wanted)
        assert (claims.argv, claims.attestation_id) == (tuple(argv), result.attestation_id)
    assert joulebox.verify(result.bundle, unit_id=claims.unit_id, profile_id=claims.profile_id)
    assert joulebox.verify(result.bundle, key=None, inputs=None, stdout=None)
    stranger = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
    for reason, options in [
        ("key", {"key": [stranger]}),
        ("challenge", {"challenge": bytes(32)}),
        ("stdout", {"stdout": b""}),
        ("not an input", {"inputs": b"other"}),
        ("below", {"min_tier": "S3"}),
        ("not Completed", {"require_completed": True}),
        ("grants_id", {"grants_id": claims.unit_id}),
    ]:
        with pytest.raises(joulebox.Invalid, match=reason):
            joulebox.verify(result.bundle, **options)
    with pytest.raises(joulebox.Invalid, match="unit_id"):
        joulebox.verify(result.bundle.replace(b"exit 1", b"exit 0"))
    for options in ({"key": []}, {"min_tier": "S9"}):
        with pytest.raises(ValueError, match=r"key|--min-tier"):
            joulebox.verify(result.bundle, **options)


@pytest.mark.parametrize(
    ("program", "reason"), [("", "not installed"), ("/no", "cannot start"), ("/bin/true", "ended")]
)
def test_a_missing_or_mute_program_is_an_error(joulebox, monkeypatch, program, reason):
    monkeypatch.setenv("JOULEBOX_PROGRAM", program)
    monkeypatch.setenv("PATH", "/nowhere")
    for call in (lambda: joulebox.run(["true"]), lambda: joulebox.verify(b"{}")):
        with pytest.raises(joulebox.Error, match=reason):
            call()


def test_tee_verify_passes_on_every_keyword(joulebox, binary, monkeypatch):
    amd, arm, nvidia = Amd(), Arm(), Nvidia()
    monkeypatch.setenv("JOULEBOX_PROGRAM", str(rig(binary, Path.cwd() / "rigged", amd)))
    Path("report").write_bytes(amd.report())
    Path("root").write_bytes(amd.root.pem)
    good = {
        "certs": [*amd.chain[:2], "root"],
        "at": datetime(2030, 1, 1, tzinfo=UTC),
        "measurement": MEASUREMENT,
        "min_tcb": amd.tcb,
        "report_data": REPORT_DATA,
    }
    facts = joulebox.tee_verify("sev-snp", Path("report"), **good)
    assert (facts.kind, facts.tcb, facts.nonce) == ("SevSnp", amd.tcb, b"")
    assert (facts.status, facts.details["product"]) == ("NotChecked", "Milan")
    for error, words, change in [
        (joulebox.Invalid, "the measurement is", {"measurement": bytes(48)}),
        (joulebox.Invalid, "below the minimum", {"min_tcb": b"\xff" * 8}),
        (joulebox.Invalid, "the report_data is", {"report_data": bytes(64)}),
        (joulebox.Invalid, "not valid until", {"at": "2019-01-01T00:00:00Z"}),
        (joulebox.Invalid, "lacks amd_crl.der", {"collateral": Path.cwd()}),
        (ValueError, "pairs of hex digits", {"measurement": b""}),
        (ValueError, "time zone", {"at": datetime(2030, 1, 1)}),
        (TypeError, "expected bytes", {"measurement": MEASUREMENT.hex()}),
    ]:
        with pytest.raises(error, match=words):
            joulebox.tee_verify("sev-snp", amd.report(), **good | change)
    assert joulebox.tee_verify("arm-cca", arm.token(), jwks=arm.jwks).report_data == REPORT_DATA
    answer = nvidia.answer()
    assert joulebox.tee_verify("nvidia-gpu", answer, jwks=nvidia.jwks, nonce=NONCE).nonce == NONCE
    with pytest.raises(joulebox.Invalid, match="the nonce is"):
        joulebox.tee_verify("nvidia-gpu", answer, jwks=nvidia.jwks, nonce=bytes(32))
