"""Evidence from S6 and S7 (§7.6, §7.7). joulebox-witnessed takes a made-up run through the real
sealing path, with a fake vendor as its hardware; all else is the product."""

import contextlib
import functools
import importlib
import json
import shutil
import socket
import subprocess
import threading
from datetime import datetime, timezone

import evidence
import pytest
from fake_tokens import Arm
from fake_vendor import MEASUREMENT, SNP_DEBUG, SNP_POLICY, Amd, Intel, rig, write_folder
from harness import REPOSITORY, TIMEOUT
from mcp_client import Client
from nacl.signing import SigningKey, VerifyKey
from name_module import with_name_module
from surface import expect_members

FIXTURES = REPOSITORY / "tests/fixtures/confidential-1"
SOFTWARE = "6a62" + "00" * 30
STAND_IN = ["--allow-software-tee", "--measurement", SOFTWARE]
MINE = "c1" * 32
RTMRS = bytes(range(192))
FRANKFURT = {"lat_udeg": 50110900, "lon_udeg": 8682100}


def witnessed(box, *args, **options):
    program = box.binary.with_name("joulebox-witnessed")
    return box.spawn(program, *args, stdin=subprocess.PIPE, **options)


def seal(box, tier="S6", *challenge, **options):
    return witnessed(box, tier, "software", SOFTWARE, *challenge, **options).finish()


class Platform:
    """A host whose joulebox takes a fake vendor for a real one."""

    def __init__(self, box, kind):
        self.box, self.kind = box, kind
        self.vendor = Amd() if kind == "sev-snp" else Intel()
        self.measurement = (MEASUREMENT + RTMRS * (kind == "tdx")).hex()
        program = box.binary.with_name("joulebox-witnessed")
        box.binary = rig(box.binary, box.root / "rigged", self.vendor)
        box.binary.with_name(program.name).unlink()
        shutil.copy(program, box.binary.parent)

    def seal(self, *challenge, **changes):
        process = witnessed(self.box, "S6", self.kind, self.measurement, *challenge)
        self.report_data = bytes.fromhex(process.line())
        changes = {"report_data": self.report_data} | changes
        if self.kind == "tdx":
            self.report = self.vendor.quote(rtmrs=RTMRS, **changes)
            parts = [self.report + bytes(70)]  # as firmware pads it
        else:
            self.report = self.vendor.report(**changes)
            parts = [self.report, *reversed(self.vendor.chain)]
        return process.finish("\n".join(part.hex() for part in parts).encode())

    def verify(self, *options, bundle="last", **more):
        return self.box.joulebox(
            "verify", bundle, "--measurement", self.measurement, *options, **more
        )


@pytest.fixture(params=["sev-snp", "tdx"])
def platform(request, user_box):
    return Platform(user_box, request.param)


def resealed(box, bundle, **changes):
    """As the holder of the host's key can make it."""
    seed = bytes.fromhex(json.loads((box.state / "key.json").read_text())["seed_hex"])
    core = bundle["attestation"]["core"] | changes
    return json.dumps(evidence.reseal(bundle, core, seed)).encode()


def derived(context, data, length):
    command = ["b3sum", "--raw", "--derive-key", context, "--length", str(length)]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def test_s7_6_a_vendors_report_is_sealed_and_checked_by_a_stranger(platform, make_box):
    bundle = platform.seal(MINE).ok().json
    core = bundle["attestation"]["core"]
    bound = evidence.prefixed(core["unit_id"], core["receipt_id"], evidence.jcs(core["outcome"]))
    preimage = bound + b"\1" + bytes.fromhex(MINE)
    assert platform.report_data == derived("sandbox/1 run report_data v1", preimage, 64)
    assert core["tee"]["report_hex"] == platform.report.hex()
    assert core["tee"]["challenge_hex"] == MINE
    if platform.kind == "sev-snp":
        assert core["tee"]["certs_hex"] == [cert.hex() for cert in platform.vendor.chain]
    assert evidence.receipt_of(bundle)["io"] == core["io"]
    evidence.check_attestation(bundle, core["host_id"])
    evidence.check_eat(bundle, core["host_id"])

    stranger = make_box()
    options = [stranger.write("run.json", json.dumps(bundle)), "--key", core["host_id"]]
    options += ["--measurement", platform.measurement, "--challenge", MINE]
    options += ["--stdout", stranger.write("out", "42\n")]
    assert "root" in stranger.joulebox("verify", *options).expect(1).err
    stranger.binary = platform.box.binary
    said = stranger.joulebox("verify", *options).ok().out
    assert "bound to this run and your challenge" in said
    assert "firmware of any age" in said
    floor = ["--min-tcb", core["tee"]["tcb_hex"]]
    assert "warning" not in stranger.joulebox("verify", *options, *floor).ok().out
    folder = write_folder(stranger.work / "collateral", platform.vendor.collateral())
    tee = stranger.joulebox("verify", *options, "--collateral", folder, "--json").ok().json["tee"]
    assert tee["checked"]
    assert tee["status"] in ("UpToDate", "NotRevoked")
    said = stranger.joulebox("verify", *options, "--collateral", folder).ok().out
    assert ("firmware of any age" in said) == (platform.kind == "sev-snp")


def test_s7_6_each_expectation_of_the_verifier_is_held(platform):
    tcb = platform.seal(MINE).ok().json["attestation"]["core"]["tee"]["tcb_hex"]
    platform.verify("--challenge", MINE, "--min-tcb", tcb, "--kind", platform.kind).ok()
    for options, words in [
        (["--min-tcb", "ff" + tcb[2:]], "below the minimum"),
        (["--kind", "arm-cca"], "not the expected arm-cca"),
        (["--report-data", "00" * 64], "report_data"),
        (["--at", "2010-01-01T00:00:00Z"], "tee: "),
    ]:
        assert words in platform.verify("--challenge", MINE, *options).expect(1).err
    assert "give it with --challenge" in platform.verify().expect(1).err
    verify = platform.box.joulebox
    assert "--measurement" in verify("verify", "last", "--challenge", MINE).expect(1).err
    whole = platform.measurement
    for registers in range(4) if platform.kind == "tdx" else [0]:
        platform.measurement = whole[: 96 * (1 + registers)]
        warned = "no more than firmware" in platform.verify("--challenge", MINE).ok().out
        assert warned == (platform.kind == "tdx" and registers < 3)
    platform.measurement = "00" * 48
    assert "not the expected" in platform.verify("--challenge", MINE).expect(1).err


def test_s7_6_the_hosts_key_cannot_change_what_the_hardware_said(platform):
    bundle = platform.seal().ok().json
    core = bundle["attestation"]["core"]
    flipped = bytearray(platform.report)
    flipped[0x20] ^= 1
    for change, words in [
        ({}, None),
        ({"outcome": {"kind": "Failed", "exit_code": 1}}, "does not bind"),
        ({"tee": core["tee"] | {"tcb_hex": "ff" * 8}}, "not the report's"),
        ({"tee": core["tee"] | {"report_hex": flipped.hex()}}, "signature"),
        ({"tee": core["tee"] | {"kind": "Software"}}, "not a software report"),
    ]:
        forged = resealed(platform.box, bundle, **change)
        result = platform.verify("--allow-software-tee", bundle="-", input=forged)
        assert (words or "") in result.expect(1 if words else 0).err


def test_s7_6_a_certificate_from_the_host_does_not_become_a_platforms_key(user_box):
    """The host hands over its own certificate as the VCEK's, and signs a realm's token with it."""
    platform, arm = Platform(user_box, "sev-snp"), Arm()
    bundle = platform.seal().ok().json
    token = arm.token(realm={10: platform.report_data})
    tee = {"kind": "ArmCca", "measurement_hex": platform.measurement, "tcb_hex": "00" * 32}
    forged = resealed(user_box, bundle, tee=tee | {"report_hex": token.hex()})
    options = ["--cert", user_box.write("vcek.der", arm.key.der)]
    assert "--kind arm-cca" in platform.verify(*options, bundle="-", input=forged).expect(1).err
    platform.verify(*options, "--kind", "arm-cca", bundle="-", input=forged).ok()


def test_s7_6_the_host_seals_no_report_that_it_could_not_verify(platform):
    debug = {"attributes": 1} if platform.kind == "tdx" else {"policy": SNP_POLICY | SNP_DEBUG}
    assert "debug" in platform.seal(**debug).expect(1).err
    assert "not that of this run" in platform.seal(report_data=bytes(64)).expect(1).err
    assert "not the expected" in platform.seal(measurement=bytes(48)).expect(1).err
    assert platform.box.joulebox("log", "verify", "--json").ok().json["lines"] == 0


def test_history_shows_a_report_as_unchecked_and_counts_a_run_that_was_overtaken(user_box):
    platform = Platform(user_box, "sev-snp")
    slow = witnessed(user_box, "S6", "sev-snp", platform.measurement)
    report = platform.vendor.report(report_data=bytes.fromhex(slow.line()))
    seal(user_box).ok()
    slow.finish("\n".join(each.hex() for each in [report, *platform.vendor.chain]).encode()).ok()
    runs = user_box.joulebox("log", "--json").ok().json
    assert [(run["sequence"], run["tee"]["checked"]) for run in runs] == [(2, False), (1, False)]
    assert "as the host recorded it" in user_box.joulebox("show", "last").ok().out
    user_box.joulebox("log", "verify").ok()
    assert user_box.joulebox("report").ok().err == ""


def test_the_mcp_tool_and_the_python_package_take_the_same_expectations(user_box, monkeypatch):
    platform = Platform(user_box, "sev-snp")
    bundle = platform.seal(MINE).ok().json
    stand_in = seal(user_box).ok().json
    client = Client(user_box)
    named = {"bundle": bundle, "measurement": platform.measurement}
    assert client.call("verify", **named, challenge=MINE).ok()["tee"]["checked"]
    assert not client.call("verify", **named)["valid"]
    assert not client.call("verify", **named, challenge=MINE, min_tcb="ff" * 8)["valid"]
    assert not client.call("verify", bundle=stand_in, measurement=SOFTWARE)["valid"]
    reply = client.call("verify", bundle=stand_in, measurement=SOFTWARE, allow_software_tee=True)
    assert reply["valid"]
    assert "no hardware" in reply.content[1]["text"]
    client.call("verify", bundle=bundle, measurement="").refused("hex")
    assert "the host's word" in client.call("verify_eat", eat=bundle["eat"]).content[1]["text"]
    client.close()

    monkeypatch.setenv("JOULEBOX_PROGRAM", str(user_box.binary))
    monkeypatch.syspath_prepend(REPOSITORY / "sdk/python")
    joulebox = importlib.import_module("joulebox")
    key = bundle["attestation"]["core"]["host_id"]
    named = {"key": key, "measurement": MEASUREMENT, "challenge": bytes.fromhex(MINE)}
    folder = write_folder(user_box.work / "collateral", platform.vendor.collateral())
    tee = joulebox.verify(bundle, **named, collateral=folder, at="2030-01-01T00:00:00Z").tee
    assert (tee.kind, tee.status) == ("SevSnp", "NotRevoked")
    for wrong in (
        {"min_tcb": b"\xff" * 8},
        {"at": datetime(2010, 1, 1, tzinfo=timezone.utc)},
        {"tee_kind": "tdx"},
    ):
        with pytest.raises(joulebox.Invalid):
            joulebox.verify(bundle, **named, **wrong)
    locality = joulebox.verify(
        FIXTURES / "s7.json",
        key=FIXTURES / "host.pub",
        measurement=bytes.fromhex(SOFTWARE),
        allow_software_tee=True,
        anchors=FIXTURES / "anchor.pub",
    ).locality
    assert (locality.jurisdiction, locality.verdict) == ("DE", "NotRefuted")
    assert locality.position == FRANKFURT
    assert locality.bound["reach_m"] > 0


def lay_out_fixtures(box):
    """Gives a joulebox that pins their roots."""
    binary = rig(box.binary, box.root / "rigged")
    for file in FIXTURES.iterdir():
        folder = binary.parent if file.name.startswith("root-") else box.work
        box.write(folder / file.name, file.read_bytes())
    return binary


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("s6", [*STAND_IN, "--challenge", MINE]),
        ("s7", [*STAND_IN, "--anchor", FIXTURES / "anchor.pub"]),
        ("sev-snp", ["--measurement", MEASUREMENT.hex(), "--challenge", MINE]),
        ("tdx", ["--measurement", (MEASUREMENT + RTMRS).hex(), "--challenge", MINE]),
    ],
)
def test_stored_evidence_of_version_1_verifies(user_box, name, options):
    user_box.binary = lay_out_fixtures(user_box)
    options = [getattr(option, "name", option) for option in options]
    user_box.joulebox("verify", f"{name}.json", "--key", "host.pub", *options).ok()


def start_anchor(box, position="50.1109,8.6821", **options):
    words = ["anchor", "serve", "--listen", "127.0.0.1:0", "--position", position, "--json"]
    process = box.spawn(box.binary, *words, **options)
    text = ""
    while not text.endswith("}\n"):
        text += process.line()
    anchor = json.loads(text)
    expect_members("anchor serve", anchor)
    return anchor


def declare(box, *anchors, **changes):
    locality = {"region": "eu-central", "jurisdiction": "DE", "position": FRANKFURT}
    locality = {k: v for k, v in (locality | {"anchors": anchors} | changes).items() if v != 0}
    text = json.dumps({"format": "joulebox.host/1", "locality": locality})
    box.env["JOULEBOX_CONFIG"] = box.write("host.json", text)


@contextlib.contextmanager
def impostor(serve):
    """A server on the loopback that hands one connection to `serve`."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT)

        def run():
            with server.accept()[0] as connection, connection.makefile("rwb", 0) as stream:
                serve(stream)

        thread = threading.Thread(target=run)
        thread.start()
        yield f"127.0.0.1:{server.getsockname()[1]}"
        thread.join()


def test_s7_7_an_anchor_that_the_verifier_names_leaves_a_claim_not_refuted(box, make_box):
    anchor = start_anchor(make_box(box.uid))
    declare(box, anchor)
    core = seal(box, "S7").ok().json["attestation"]["core"]
    (seen,) = core["locality_evidence"]
    key = VerifyKey(evidence.public_key(anchor["key"]))
    key.verify(evidence.jcs(seen["core"]), bytes.fromhex(seen["signature_hex"]))
    report = bytes.fromhex(core["tee"]["report_hex"])
    assert seen["core"].pop("rtt_us") > 0
    assert seen["core"] == {
        "profile": "sandbox.anchor/1",
        "position": FRANKFURT,
        "host_id": core["host_id"],
        "challenge_hex": derived("sandbox/1 anchor challenge v1", report, 32).hex(),
    }
    said = box.joulebox("verify", "last", *STAND_IN, "--anchor", anchor["key"]).ok().out
    assert "NotRefuted by 1 anchor, which does not confirm it" in said
    assert "only the claimed position, 50.110900,8.682100: check that it lies in" in said
    for others in [], ["--anchor", core["host_id"]]:
        claims = box.joulebox("verify", "last", "--json", *STAND_IN, *others).ok().json
        assert claims["locality"]["verdict"] == "Unsubstantiated"
    assert "claimed to be eu-central, under DE" in box.joulebox("show", "last").ok().out


def test_s7_7_an_observation_cannot_be_replayed_onto_a_later_run(user_box, make_box):
    declare(user_box, start_anchor(make_box()))
    first, later = (seal(user_box, "S7").ok().json for _ in range(2))
    seen = first["attestation"]["core"]["locality_evidence"]
    forged = resealed(user_box, later, locality_evidence=seen)
    assert "another run" in user_box.joulebox("verify", "-", *STAND_IN, input=forged).expect(1).err


def test_s7_7_a_run_that_its_own_evidence_refutes_is_neither_sealed_nor_valid(user_box):
    """The anchor is scripted, so that no load on this machine can stretch its time."""
    key = SigningKey.generate()

    def observe(host_id, challenge_hex):
        sydney = {"lat_udeg": -33868800, "lon_udeg": 151209300}
        core = {"profile": "sandbox.anchor/1", "position": sydney, "rtt_us": 2000}
        return evidence.signed(
            core | {"host_id": host_id, "challenge_hex": challenge_hex}, bytes(key)
        )

    def serve(stream):
        request = json.loads(stream.readline())
        for _ in range(4):
            stream.write(evidence.jcs({"probe_hex": "00" * 32}) + b"\n")
            stream.readline()
        stream.write(evidence.jcs(observe(request["host_id"], request["challenge_hex"])) + b"\n")

    with impostor(serve) as address:
        declare(user_box, {"address": address, "key": evidence.did_key(bytes(key))})
        assert "the locality is Refuted" in seal(user_box, "S7").expect(1).err
    assert user_box.joulebox("log", "verify", "--json").ok().json["lines"] == 0

    declare(user_box)
    bundle = seal(user_box, "S7").ok().json
    core = bundle["attestation"]["core"]
    challenge = derived(
        "sandbox/1 anchor challenge v1", bytes.fromhex(core["tee"]["report_hex"]), 32
    )
    seen = observe(core["host_id"], challenge.hex())
    forged = resealed(user_box, bundle, locality_evidence=[seen])
    assert "is Refuted" in user_box.joulebox("verify", "-", *STAND_IN, input=forged).expect(1).err


def test_anchors_that_fail_are_noted_and_the_run_is_sealed_without_them(user_box, make_box):
    keys = [evidence.did_key(bytes(SigningKey.generate())) for _ in range(3)]
    good = start_anchor(make_box())
    own = start_anchor(user_box)

    def babble(stream):
        stream.readline()
        stream.write(b"HTTP/1.1 400 Bad Request\r\n")

    with socket.socket() as closed, impostor(babble) as address:
        closed.bind(("127.0.0.1", 0))
        down = {"address": f"127.0.0.1:{closed.getsockname()[1]}", "key": keys[0]}
        mistaken = good | {"key": keys[2]}
        declare(user_box, down, {"address": address, "key": keys[1]}, mistaken, own, good)
        result = seal(user_box, "S7").ok()
    reasons = ["Connection refused", "not speak as an anchor", "another anchor", "not independent"]
    for line, reason in zip(result.err.splitlines(), reasons, strict=True):
        assert reason in line
    assert len(result.json["attestation"]["core"]["locality_evidence"]) == 1


def test_an_anchor_may_have_a_name(user_box, make_box):
    """The name service is a module of the test's, which knows one name."""
    anchors = [start_anchor(make_box()) for _ in range(3)]
    for anchor, name in zip(anchors, ["module.test", "localhost", "unknown.test"], strict=True):
        anchor["address"] = anchor["address"].replace("127.0.0.1", name)
    declare(user_box, *anchors)
    user_box.spawn = functools.partial(user_box.spawn, *with_name_module(user_box))
    result = seal(user_box, "S7").ok()
    assert len(result.json["attestation"]["core"]["locality_evidence"]) == 2
    assert "unknown.test" in result.err and "cannot look it up: Name or service" in result.err


def test_s7_7_an_anchor_signs_nothing_for_an_answer_sent_before_the_probe(user_box, make_box):
    anchor = start_anchor(make_box())
    host, port = anchor["address"].split(":")
    key = SigningKey.generate()
    request = {"format": "joulebox.anchor-request/1", "challenge_hex": MINE}
    request = evidence.jcs(request | {"host_id": evidence.did_key(bytes(key))}) + b"\n"
    core = {
        "profile": "joulebox.anchor-answer/1",
        "anchor_id": anchor["key"],
        "challenge_hex": MINE,
    }

    def answer(probe):
        return evidence.jcs(evidence.signed(core | probe, bytes(key))) + b"\n"

    def talk(*steps):
        reply = None
        with socket.create_connection((host, port), TIMEOUT) as peer, peer.makefile("rb") as lines:
            for step in steps:
                peer.sendall(step(reply) if callable(step) else step)
                reply = json.loads(lines.readline())
        return reply

    with contextlib.ExitStack() as idle:
        for _ in range(300):
            idle.enter_context(socket.create_connection((host, port), TIMEOUT))
        assert talk(request, *[answer] * 4)["core"]["host_id"] == evidence.did_key(bytes(key))
    overheard = talk(request)
    assert "another probe" in talk(request, answer(overheard))["error"]
    assert "out of turn" in talk(request + answer(overheard))["error"]
    assert "longer than" in talk(b"x" * 1024)["error"]
    assert "error" in talk(b'{"format":"\xff"}\n')


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["serve"], "usage"),
        (["serve", "--position", "1,2"], "usage"),
        (["serve", "--listen", "127.0.0.1:0", "--position", "91,0"], "latitude"),
        (["serve", "--listen", "7477", "--position", "1,2"], "IP address and a port"),
        (["sit", "--listen", "127.0.0.1:0", "--position", "1,2"], "usage"),
    ],
)
def test_a_mistake_in_an_anchors_options_is_named(user_box, words, reason):
    assert reason in user_box.joulebox("anchor", *words).expect(2).err


def test_s7_7_a_host_that_cannot_say_where_it_is_seals_nothing(user_box):
    user_box.env["JOULEBOX_CONFIG"] = user_box.write("bare.json", '{"format": "joulebox.host/1"}')
    assert "needs to know where this host is" in seal(user_box, "S7").expect(1).err
    anchor = {"address": "127.0.0.1:1", "key": evidence.did_key(bytes(SigningKey.generate()))}
    for anchors, changes, words in [
        ([], {"region": 0}, "region"),
        ([], {"position": {"lat_udeg": 90000001, "lon_udeg": 0}}, "millionths of a degree"),
        ([anchor], {"position": 0}, "without a `position`"),
        ([anchor, anchor], {}, "the same key"),
        ([anchor | {"address": "127.0.0.1:*"}], {}, "one host and one port"),
        ([anchor | {"key": "x"}], {}, "key"),
    ]:
        declare(user_box, *anchors, **changes)
        refusal = seal(user_box, "S7").expect(1).err
        assert words in refusal
        assert "host.json" in refusal


def rechained(lines):
    """As somebody who can write to the folder, but lacks the key, would cover the tracks."""
    head = bytes(32)
    for line in lines:
        head = evidence.blake3(head + json.loads(line)["attestation_id"].encode())
        yield line[: line.rindex('"b3:')] + f'"b3:{evidence.base64url(head)}"}}\n'


def test_s7_7_the_log_shows_a_removed_reordered_or_changed_entry_and_a_cut_tail(user_box):
    declare(user_box)
    heads = []
    for tier in "S6", "S6", "S7", "S6":
        seal(user_box, tier).ok()
        heads.append(user_box.joulebox("log", "verify", "--json").ok().json["head"])
    log = user_box.state / "runs.jsonl"
    a, b, c, d = log.read_text().splitlines()
    assert json.loads(c)["bundle"]["attestation"]["core"]["audit_prev"] == heads[1]
    (user_box.state / "sequence.json").unlink()

    def audit(lines, *options):
        log.write_text("".join(rechained(lines)))
        return user_box.joulebox("log", "verify", *options)

    for head in heads:
        audit([a, b, c, d], "--head", head).ok()
    assert "signed audit_prev" in audit([a, c, d]).expect(1).err
    assert "does not rise" in audit([b, a, c, d]).expect(1).err
    assert "signature" in audit([a, b.replace("Test Cpu", "Best Cpu"), c, d]).expect(1).err
    audit([a, b, c]).ok()
    for lines in [a, b, c], []:
        assert "the head that you kept" in audit(lines, "--head", heads[3]).expect(1).err
    assert "must be whole" in audit([], "--head", heads[0][:12]).expect(2).err
