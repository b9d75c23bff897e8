"""The Supervisor's key as a seed that is sealed to a TPM (§7.4)."""

import json

import pytest
from evidence import verify
from files import attempt, check
from harness import REPOSITORY, host_id
from holders import PIN, Tpm, edit_record, record, refused, waiting_run
from nacl.signing import SigningKey

FIXTURE = REPOSITORY / "tests/fixtures/held-key-1"
PARENT = [
    *["--key-algorithm", "ecc256:null:aes128cfb", "--attributes"],
    "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|restricted|decrypt",
]


@pytest.fixture
def tpm(user_box):
    return Tpm(user_box)


def unseal_with_the_tpm_tools(tpm):
    sealed = bytes.fromhex(record(tpm.box)["sealed_hex"])
    cut = 2 + int.from_bytes(sealed[:2], "big")
    tpm.box.write("public", sealed[:cut]), tpm.box.write("private", sealed[cut:])
    tpm.tool("createprimary", *PARENT, "-c", "parent")
    tpm.tool("flushcontext", "--transient-object")
    tpm.tool("load", "-C", "parent", "-u", "public", "-r", "private", "-c", "object")
    tpm.tool("flushcontext", "--transient-object")
    return tpm.tool("unseal", "-c", "object").stdout


def test_s7_4_the_seed_is_neither_on_the_disk_nor_on_the_wire(box):
    tpm = Tpm(box)
    made = tpm.key("init").ok()
    verify(box.run("true").ok().bundle, made.out.strip())
    assert f"sealed to the TPM at {tpm.socket}" in box.joulebox("key", "show").ok().err
    ours = tpm.traffic()
    seed = unseal_with_the_tpm_tools(tpm)
    assert bytes(SigningKey(seed).verify_key).hex() == record(box)["public_key_hex"]
    # Those tools use no session, which shows that the log would have it.
    assert seed.hex() in tpm.traffic() and seed.hex() not in ours
    assert not any(seed.hex().encode() in file.read_bytes() for file in box.state.iterdir())


def test_it_outlasts_a_restart_but_not_another_tpm(tpm):
    box = tpm.box
    tpm.key("init").ok()
    run = waiting_run(box)
    tpm.stop()
    run.finish(b"\n").ok()
    refused(box, "sealed to the TPM")
    tpm.start()
    box.run("true").ok()
    sealed = record(box)["sealed_hex"]
    for damaged in sealed[:-2], sealed[:-1] + "01"[sealed[-1] == "0"]:
        edit_record(box, sealed_hex=damaged)
        refused(box, "damaged")
    edit_record(box, sealed_hex=sealed)
    tpm.tool("clear")
    refused(box, "another TPM")
    box.joulebox("key", "rotate").ok()
    box.run("true").ok()
    assert "3 runs" in box.joulebox("log", "verify").ok().out


def test_a_pin_is_needed_and_wrong_ones_lock_the_tpm(tpm):
    box = tpm.box
    pin = box.write("pin", PIN, 0o600)
    tpm.key("init", *tpm.options, "--pin-file", pin).ok()
    tpm.tool("dictionarylockout", "--setup-parameters", "-n", "1", "-t", "1000", "-l", "1000")
    box.run("true").ok()
    pin.write_text("wrong")
    refused(box, "refused the PIN")
    pin.write_text(PIN)
    refused(box, "is locked")
    tpm.tool("dictionarylockout", "--clear-lockout")
    box.run("true").ok()


def test_concurrent_runs_share_a_tpm_that_killed_ones_have_filled(tpm):
    box = tpm.box
    key = tpm.key("init", *tpm.options, "--timeout", "30s").ok().out.strip()
    for number in range(3):
        tpm.tool("createprimary", *PARENT, "-c", f"left-{number}")
        tpm.tool("startauthsession", "--hmac-session", "-S", f"session-{number}")
    for run in [box.popen("true") for _ in range(6)]:
        verify(run.finish().ok().bundle, key)
    assert not tpm.tool("getcap", "handles-transient").out


def test_s7_4_no_grant_reaches_its_sockets(box):
    tpm, other = Tpm(box), Tpm(box, "other")
    tpm.key("init").ok()
    ours = [tpm.socket, f"{tpm.socket}.ctrl"]
    steps = [f"socket.socket(socket.AF_UNIX).connect('{path}')" for path in [*ours, other.socket]]
    seen = attempt(box, ["import socket", *steps], "--rw", ".")
    assert [seen[step] == "ok" for step in steps] == [False, False, True], seen
    check(box, "--rw", ".", denied=[f"os.unlink('{path}')" for path in ours])
    assert "signing key" in box.run("--rw", tpm.socket, "true").expect(125).err


def test_what_is_no_tpm_is_refused(user_box):
    plain = user_box.write("plain")
    for path, words in (plain, "neither a device nor a socket"), ("missing", "cannot reach"):
        assert words in user_box.joulebox("key", "init", "--tpm", path).expect(1).err
    assert not plain.read_bytes() and not (user_box.state / "key.json").exists()


def test_records_of_version_1_are_read_and_the_sealed_one_signs(user_box):
    box = user_box
    box.write(box.state / "key.json", (FIXTURE / "pkcs11.json").read_bytes(), 0o600)
    shown = box.joulebox("key", "show", "--json").ok().json
    assert shown["public_key_hex"] == record(box)["public_key_hex"]
    assert shown["custody"]["uri"].startswith("pkcs11:token=ci;id=")
    tpm = Tpm(box, state=(FIXTURE / "tpm2-00.permall").read_bytes())
    sealed = json.loads((FIXTURE / "tpm.json").read_text())
    box.write(box.state / "key.json", json.dumps(sealed | {"tpm": str(tpm.socket)}), 0o600)
    bundle = box.run("true").ok().bundle
    verify(bundle, host_id(box))
    assert bundle["attestation"]["public_key_hex"] == sealed["public_key_hex"]


def test_a_tpm_whose_owner_has_a_password_is_refused(tpm):
    tpm.tool("changeauth", "--object-context", "owner", "password")
    assert "owner has a password" in tpm.key("init").expect(1).err
