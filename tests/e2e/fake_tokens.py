"""Stand-ins for NVIDIA's attestation service and an Arm platform. A test trusts their keys by
giving `jwks`, so any build of joulebox will do. A claim that is set to None is left out."""

import hashlib
import json

import cbor2
from evidence import base64url
from fake_vendor import MEASUREMENT, REPORT_DATA, Holder, Key

NONCE = bytes(range(32))


def jwk(key, **more):
    x, y = base64url(key.point[: key.size]), base64url(key.point[key.size :])
    return {"kty": "EC", "crv": f"P-{key.bits}", "x": x, "y": y, **more}


def present(claims):
    return {name: value for name, value in claims.items() if value is not None}


class Nvidia:
    def __init__(self, bits=384):
        self.key = Holder("a signing key", bits)
        self.jwks = json.dumps({"keys": [jwk(Key(384), kid="old"), jwk(self.key, kid="new")]})
        self.jwks = self.jwks.encode()

    def token(self, claims, header=None):
        common = {"iss": "https://nras.attestation.nvidia.com", "eat_nonce": NONCE.hex()}
        common |= {"nbf": 1_600_000_000, "exp": 4_000_000_000}
        parts = {"alg": "ES384", "kid": "new"} | (header or {}), common | claims
        text = ".".join(base64url(json.dumps(present(part)).encode()) for part in parts)
        return f"{text}.{base64url(self.key.sign(text.encode()))}"

    def device(self, claims=None, header=None):
        healthy = {"hwmodel": "GH100", "dbgstat": "disabled", "secboot": True, "measres": "success"}
        return self.token(healthy | (claims or {}), header)

    def answer(self, devices=None, claims=None, header=None, listed=None):
        """The overall token holds the digests of `listed`, which are the devices unless given."""
        devices = {"GPU-0": self.device()} if devices is None else devices
        submods = {
            name: ["DIGEST", ["SHA-256", hashlib.sha256(token.encode()).hexdigest()]]
            for name, token in (listed or devices).items()
        }
        overall = {"x-nvidia-overall-att-result": True, "x-nvidia-ver": "3.0"} | (claims or {})
        return json.dumps(
            [["JWT", self.token(overall | {"submods": submods}, header)], devices]
        ).encode()


def sign1(key, claims, header=None):
    protected = cbor2.dumps({1: {256: -7, 384: -35, 521: -36}[key.bits]} | (header or {}))
    payload = cbor2.dumps(present(claims))
    signature = key.sign(cbor2.dumps(["Signature1", protected, b"", payload]))
    return cbor2.dumps(cbor2.CBORTag(18, [protected, {}, payload, signature]))


class Arm:
    REGISTERS = tuple(bytes([number]) * 48 for number in range(4))

    def __init__(self, bits=384):
        self.key = Holder("a platform", bits)
        self.realm_key = Key(bits)
        self.jwks = json.dumps(jwk(self.key)).encode()

    def token(self, platform=None, realm=None, cose_key=False, realm_signer=None, header=None):
        key, size = self.realm_key, self.realm_key.size
        curve = {256: 1, 384: 2, 521: 3}[key.bits]
        encoded = cbor2.dumps({1: 2, -1: curve, -2: key.point[:size], -3: key.point[size:]})
        named = encoded if cose_key else b"\4" + key.point
        platform = {
            265: "tag:arm.com,2023:cca_platform#1.0.0",
            10: hashlib.sha256(named).digest(),
            2396: bytes(32),
            256: b"\1" + bytes(32),
            2395: 0x3000,
        } | (platform or {})
        realm = {
            10: REPORT_DATA,
            44240: "sha-256",
            44237: named,
            44238: MEASUREMENT,
            44239: self.REGISTERS,
        } | (realm or {})
        parts = {44234: sign1(self.key, platform, header), 44241: sign1(realm_signer or key, realm)}
        return cbor2.dumps(cbor2.CBORTag(399, parts))
