"""A second verifier, written from the description of the formats. It shares no code with joulebox:
Ed25519 is PyNaCl's, CBOR is cbor2's and BLAKE3 is b3sum's."""

import base64
import hashlib
import json
import os
import stat
import subprocess

import cbor2
from nacl.signing import SigningKey, VerifyKey

BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
EAT_PROFILE = "https://transaction.science/sandbox/eat/v1"


def blake3(data):
    command = ["b3sum", "--raw"]
    return subprocess.run(command, input=data, capture_output=True, check=True, timeout=30).stdout


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def content_id(data):
    return "b3:" + base64url(blake3(data))


def unbase64(text):
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def prefixed(*parts):
    encoded = [part.encode() if isinstance(part, str) else part for part in parts]
    return b"".join(len(part).to_bytes(8, "little") + part for part in encoded)


def jcs(value):
    """RFC 8785, for values without floats and keys within the basic multilingual plane."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode()


def tree_id(folder):
    parts = ["joulebox.tree/1"]
    for path in sorted(folder.iterdir(), key=os.fsencode):
        if path.is_symlink():
            kind, entry = "link", content_id(os.fsencode(os.readlink(path)))
        elif path.is_dir():
            kind, entry = "folder", tree_id(path)
        else:
            kind = "executable" if path.stat().st_mode & stat.S_IXUSR else "file"
            entry = content_id(path.read_bytes())
        parts += [os.fsencode(path.name), kind, entry]
    return content_id(prefixed(*parts))


def profile_id(runtime, profile, egress):
    return content_id(prefixed(runtime, jcs(profile), jcs(egress)))


def public_key(host_id):
    assert host_id.startswith("did:key:z")
    number = 0
    for digit in host_id.removeprefix("did:key:z"):
        number = number * 58 + BASE58.index(digit)
    tagged = number.to_bytes(34, "big")
    assert tagged[:2] == b"\xed\x01"
    return tagged[2:]


def in_byte_order(value):
    if isinstance(value, dict):
        return {key: in_byte_order(value[key]) for key in sorted(value, key=cbor2.dumps)}
    return [in_byte_order(item) for item in value] if isinstance(value, list) else value


def open_envelope(text, host_id):
    """Checks a COSE_Sign1 envelope, and returns its payload, as bytes and decoded."""
    wire = unbase64(text)
    *_, payload, signature = cbor2.loads(wire).value
    protected = cbor2.dumps({1: -8, 4: host_id.encode()})
    assert wire == cbor2.dumps(cbor2.CBORTag(18, [protected, {}, payload, signature]))
    signed = cbor2.dumps(["Signature1", protected, b"", payload])
    VerifyKey(public_key(host_id)).verify(signed, signature)
    decoded = cbor2.loads(payload)
    assert payload == cbor2.dumps(in_byte_order(decoded))
    return payload, decoded


def receipt_of(bundle):
    return open_envelope(bundle["receipt"], bundle["attestation"]["core"]["host_id"])[1]


def check_attestation(bundle, host_id):
    core, unit, key = bundle["attestation"]["core"], bundle["unit"], public_key(host_id)
    signature = bundle["attestation"]["signature_hex"]
    VerifyKey(key).verify(jcs(core), bytes.fromhex(signature))
    assert bundle["attestation"] == {
        "core": core,
        "content_sha256_hex": hashlib.sha256(jcs(core)).hexdigest(),
        "signature_hex": signature.lower(),
        "public_key_hex": key.hex(),
    }
    assert core["profile"] == f"sandbox.attestation/{2 if 'mechanism' in core else 1}"
    assert core["host_id"] == host_id
    assert core["unit_id"] == content_id(jcs(unit))
    assert core["grants_id"] == content_id(jcs(unit["grants"]))
    assert core["image_id"] == unit["image_id"]
    assert core["started_at_us"] <= core["finished_at_us"]


def check_receipt(bundle, host_id):
    core = bundle["attestation"]["core"]
    payload, receipt = open_envelope(bundle["receipt"], host_id)
    devices = receipt["devices"]
    assert core["receipt_id"] == content_id(payload)
    assert receipt == {
        "sandbox_receipt": "sandbox/1",
        "steward": host_id,
        "unit_id": core["unit_id"],
        "tier": core["tier"],
        "total": {"estimated_uj": sum(device["estimated_uj"] for device in devices)},
        **{name: receipt[name] for name in ("sequence", "nonce", "devices")},
    }
    assert len(bytes.fromhex(receipt["nonce"])) in (16, 32)
    classes = [device["class"] for device in devices]
    assert classes == [device["class"] for device in core["devices"]]
    assert set(classes) <= set(bundle["unit"]["grants"]["compute"]["devices"])


def check_eat(bundle, host_id):
    core = bundle["attestation"]["core"]
    assert open_envelope(bundle["eat"], host_id)[1] == {
        6: core["finished_at_us"] // 10**6,
        10: blake3((core["unit_id"] + core["receipt_id"]).encode()),
        256: b"\x01" + blake3(public_key(host_id)),
        265: EAT_PROFILE,
        273: [[42, unbase64(core["image_id"].removeprefix("b3:"))]],
        -70001: {
            "attestation_id": content_id(jcs(core)),
            "receipt_id": core["receipt_id"],
            "tier": core["tier"],
        },
    }


def verify(bundle, host_id):
    """Raises unless the bundle is whole and `host_id` signed it. Returns the attestation's id."""
    assert set(bundle) == {"format", "unit", "attestation", "receipt", "eat"}
    assert bundle["format"] == "joulebox.bundle/1"
    check_attestation(bundle, host_id)
    check_receipt(bundle, host_id)
    check_eat(bundle, host_id)
    return content_id(jcs(bundle["attestation"]["core"]))


def did_key(seed):
    number, digits = int.from_bytes(b"\xed\x01" + bytes(SigningKey(seed).verify_key), "big"), ""
    while number:
        number, digit = divmod(number, 58)
        digits = BASE58[digit] + digits
    return "did:key:z" + digits


def signed(core, seed):
    key = SigningKey(seed)
    return {
        "core": core,
        "content_sha256_hex": hashlib.sha256(jcs(core)).hexdigest(),
        "signature_hex": key.sign(jcs(core)).signature.hex(),
        "public_key_hex": bytes(key.verify_key).hex(),
    }


def reseal(bundle, core, seed):
    """The bundle with another attestation core, as the holder of the key could have sealed it."""
    key = SigningKey(seed)
    protected, _, payload, _ = cbor2.loads(unbase64(bundle["eat"])).value
    claims = cbor2.loads(payload)
    claims[-70001]["attestation_id"] = content_id(jcs(core))
    payload = cbor2.dumps(claims)
    signature = key.sign(cbor2.dumps(["Signature1", protected, b"", payload])).signature
    eat = cbor2.dumps(cbor2.CBORTag(18, [protected, {}, payload, signature]))
    attestation = bundle["attestation"] | {
        "core": core,
        "content_sha256_hex": hashlib.sha256(jcs(core)).hexdigest(),
        "signature_hex": key.sign(jcs(core)).signature.hex(),
    }
    return bundle | {"attestation": attestation, "eat": base64url(eat)}
