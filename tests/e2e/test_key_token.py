"""The Supervisor's key in a PKCS#11 token (§7.4)."""

import json
import shutil
from pathlib import Path

import pytest
from evidence import verify
from files import check
from harness import host_id
from holders import PIN, SOFTHSM, Token, edit_record, record, refused, stub, waiting_run

ED25519 = ["--keypairgen", "--key-type", "EC:edwards25519"]


@pytest.fixture
def token(user_box):
    return Token(user_box)


@pytest.fixture
def fault(token, tools):
    """The file that tells the token how to misbehave."""
    file = token.box.write("fault")
    options = ["--module", stub(tools, "pkcs11"), "--pin-file", token.pin_file]
    token.key("init", *options, "--env", "SOFTHSM2_CONF", "--env", f"FAULT={file}").ok()
    return file


@pytest.mark.users_in_turn
def test_s7_4_the_key_is_made_in_the_token_and_signs_there(box):
    token = Token(box)
    made = token.key("init").ok()
    run = box.run("true").ok()
    verify(run.bundle, made.out.strip())
    assert "sensitive, always sensitive, never extractable, local" in token.tool("--list-objects")
    assert record(box)["public_key_hex"] in token.tool("--list-objects")
    shown, doctor = box.joulebox("key", "show").ok(), box.joulebox("doctor")
    assert shown.out == made.out
    assert "token=ci%20keys" in shown.err and "token=ci%20keys" in doctor.out
    custody = box.joulebox("key", "show", "--json").ok().json["custody"]
    assert (custody["holder"], custody["module"]) == ("pkcs11", SOFTHSM)
    stored = [file.read_bytes() for file in box.state.iterdir() if file.is_file()]
    for text in [*stored, made.stderr, shown.stderr, doctor.stdout]:
        assert PIN.encode() not in text and b"seed_hex" not in text


def test_only_the_helper_has_the_module_and_no_command_line_has_the_pin(token):
    token.key("init").ok()
    run = waiting_run(token.box)
    assert "softhsm" not in Path(f"/proc/{run.pid}/maps").read_text()
    children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    assert b"joulebox-pkcs11\0" in [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in children]
    run.finish(b"\n").ok()


def test_a_uri_may_say_everything_and_may_name_a_key_that_the_token_made(token, make_box):
    box = token.box
    token.tool(*ED25519, "--label", "mine", "--id", "01")
    query = f"module-path={SOFTHSM}&pin-source=file:{token.pin_file}"
    token.key("init", "--pkcs11", f"pkcs11:token=ci%20keys;object=mine?{query}").ok()
    assert token.tool("--list-objects").count("Private Key Object") == 1
    box.run("true").ok()
    # That key may have signed elsewhere, with any number so far.
    assert json.loads((box.state / "runs.jsonl").read_text())["sequence"] > 10**15
    same = token.key("rotate", "--pkcs11", f"pkcs11:id=%01?{query}").expect(1)
    assert "the key that is in use" in same.err
    box.joulebox("key", "rotate").ok()
    box.run("true").ok()


def test_s7_4_a_key_that_may_have_a_copy_is_not_adopted(token):
    token.tool(*ED25519, "--label", "loose", "--extractable")
    token.tool("--keypairgen", "--key-type", "EC:prime256v1", "--label", "p256")
    for label, words in ("loose", "can be extracted"), ("p256", "not an Ed25519 key"):
        uri = f"pkcs11:object={label}?module-path={SOFTHSM}&pin-source={token.pin_file}"
        assert words in token.key("init", "--pkcs11", uri).expect(1).err
    assert not (token.box.state / "key.json").exists()


def test_mistakes_are_named_leave_no_key_and_never_show_the_pin(token):
    token.add("other")
    module, pin = ["--module", SOFTHSM], ["--pin-file", token.pin_file]
    for options, status, words in [
        (["--pkcs11", f"pkcs11:token=other?pin-value={PIN}", *module], 2, "--pin-file"),
        ([*module, "--pin-file", PIN], 2, "the name of a file"),
        ([*module, f"--pin={PIN}"], 2, "unknown option"),
        ([*module, "--tpm", "socket"], 2, "one place"),
        (pin, 2, "for a key in a device"),
        ([*token.options, "--timeout", "0"], 2, "from 1ms"),
        ([*token.options, "--hide", "/"], 2, "cannot be hidden"),
        ([*token.options, "--hide", "typo"], 2, "No such file"),
        (["--pkcs11", "token=other", *module], 1, "not a PKCS#11 URI"),
        (["--pkcs11", "pkcs11:tokn=other", *module], 1, "RFC 7512"),
        (["--token", "other"], 1, "--module"),
        (["--module", "missing.so"], 1, "cannot load"),
        ([*module, "--token", "other"], 1, "needs a PIN"),
        ([*module, *pin, "--token", "none"], 1, "not present"),
        ([*module, *pin], 1, "2 tokens fit"),
    ]:
        said = token.key("init", *options).expect(status).err
        assert words in said and PIN not in said, said
    assert not (token.box.state / "key.json").exists()
    before = host_id(token.box)
    assert "key rotate" in token.key("init").expect(1).err
    assert host_id(token.box) == before


def test_the_pin_file_is_one_private_line(token):
    box = token.box
    token.key("init").ok()
    for text in PIN, f"\ufeff{PIN}\r\n", f"{PIN}\n\n":
        box.write(token.pin_file, text, 0o600)
        box.run("true").ok()
    for text in b"", PIN.encode("utf-16"), f"{PIN}\nmore\n", PIN * 20:
        box.write(token.pin_file, text, 0o600)
        refused(box, "one line")
    box.write(token.pin_file, PIN + "x", 0o600)
    refused(box, "refused the PIN")
    box.write(token.pin_file, PIN, 0o640)
    refused(box, "chmod 600")
    token.pin_file.chmod(0o600)
    (box.work / "twin").hardlink_to(token.pin_file)
    refused(box, "hard link")
    token.pin_file.unlink()
    refused(box, "cannot open the PIN file")


FAULTS = {
    "absent": "not present",
    "slow": "no answer within",
    "wrong": "does not verify",
    "crash": "crashed",
    "locked": "is locked",
    "last-try": "none is tried",
}


def test_a_faulty_token_refuses_the_run_and_fails_the_doctor_but_not_a_verifier(token, fault):
    box = token.box
    box.run("true").ok()
    for name, words in FAULTS.items():
        fault.write_text(name)
        edit_record(box, timeout_ms=50 if name == "slow" else 20000)
        refused(box, "PKCS#11 token", words)
    assert "none is tried" in box.joulebox("doctor").expect(1).out
    assert "1 run" in box.joulebox("log", "verify").ok().out
    box.joulebox("verify", "last").ok()


@pytest.mark.parametrize(
    "name", ["absent", "wrong", "crash", pytest.param("slow", marks=pytest.mark.slow)]
)
def test_a_fault_during_the_run_is_status_123_and_nothing_is_sealed(token, fault, name):
    box = token.box
    run = waiting_run(box)
    fault.write_text(name)
    assert FAULTS[name] in run.finish(b"\n").expect(123).err
    assert not run.bundle_path.exists() and not (box.state / "runs.jsonl").read_bytes()
    fault.write_text("")
    box.run("true").ok()
    box.joulebox("log", "verify").ok()


def test_a_session_that_expired_during_the_run_is_opened_again(token, fault):
    run = waiting_run(token.box)
    fault.write_text("expired")
    verify(run.finish(b"\n").ok().bundle, host_id(token.box))
    assert not fault.read_text()


def test_a_deleted_key_is_refused_and_can_be_succeeded(token):
    box = token.box
    token.key("init").ok()
    box.run("true").ok()
    token.tool("--delete-object", "--type", "privkey", "--label", "joulebox")
    refused(box, "no longer has it")
    box.joulebox("key", "rotate").ok()
    box.run("true").ok()
    assert "2 runs" in box.joulebox("log", "verify").ok().out


def test_s7_4_no_grant_reaches_the_token_its_pin_or_its_module(box, tools):
    token = Token(box)
    module = Path(shutil.copy(stub(tools, "pkcs11"), box.work / "hsm/libsofthsm-twin.so"))
    (box.work / "link").symlink_to(token.pin_file)
    box.write("hsm/beside", "text"), box.write("client/credentials", "text")
    token.key("init", "--module", module, "--pin-file", "link", "--hide", "client").ok()
    stored = next(token.folder.glob("*/token.object"))
    files = [token.pin_file, "link", token.conf, stored, module, "client/credentials"]
    # A masked file is an empty one.
    reads = [f"assert open('{file}', 'rb').read()" for file in files]
    changes = [f"append('{file}')" for file in files] + [f"os.unlink('{file}')" for file in files]
    changes += ["os.rename('hsm', 'moved')", "os.link('hsm/pin', 'copy')"]
    for options in ["--rw", "."], ["--tier", "S1", "--rw", "."]:
        check(box, *options, denied=reads + changes, allowed=["append('hsm/beside')"])
    for options in ["--read", "/"], ["--read", "hsm/**/*"]:
        check(box, *options, denied=reads, allowed=["assert read('hsm/beside')"])
    aliased = ["--read", "hsm", "--mount", "hsm:/m"]
    check(box, *aliased, denied=["assert read('/m/pin')"], allowed=["assert read('/m/beside')"])
    for options in ["--read", "link"], ["--rw", token.folder], ["--read", ".", "--input", "link"]:
        assert "key" in box.run(*options, "true").expect(125).err


def test_a_damaged_or_later_record_is_refused_and_kept(token):
    box = token.box
    token.key("init").ok()
    sound = record(box)
    for members, words in [
        ({"format": "joulebox.held-key/2"}, "held-key/1"),
        ({"holder": "tpm"}, "goes with"),
        ({"pin_file": "pin"}, "absolute"),
        ({"pin": "1"}, "pin"),
    ]:
        (box.state / "key.json").write_text(json.dumps(sound | members))
        refused(box, "key.json", words)
        assert record(box) == sound | members


def test_without_its_helper_a_run_is_refused_with_the_remedy(token):
    box = token.box
    token.key("init").ok()
    box.binary = shutil.copy(box.binary, box.home / "joulebox")
    refused(box, "joulebox-pkcs11", "libp11-kit-dev")


def test_s7_4_a_device_that_leads_to_the_key_is_no_accelerator(token):
    box = token.box
    device = {"class": "Lpu", "model": "m", "driver": "d", "nodes": ["/dev/full"], "watts": 1}
    host = {"format": "joulebox.host/1", "devices": {"declared": [device]}}
    box.env["JOULEBOX_CONFIG"] = box.write("host.json", json.dumps(host))
    token.key("init").ok()
    box.run("--device", "lpu", "true").ok()
    token.key("rotate", "--hide", "/dev/full").ok()
    assert "leads to the signing key" in box.run("--device", "lpu", "true").expect(125).err
    box.run("true").ok()
