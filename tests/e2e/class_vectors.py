"""Prints the vectors of classes C1, C2, C3, C5 and C8: `class_vectors.py NAME` gives NAME.json.

Each answer comes from a model here, written from the formats and sharing no code with joulebox."""

import ipaddress
import itertools
import json
import re
import sys
from urllib.parse import urlsplit

import cbor2
from evidence import base64url, content_id, in_byte_order
from harness import REPOSITORY
from nacl.signing import SigningKey

BUNDLES = json.loads((REPOSITORY / "conformance/bundles.json").read_bytes())
KEY = {name: BUNDLES[name] for name in ("test_seed_hex", "host_id")}
SEED = bytes.fromhex(KEY["test_seed_hex"])
CLASSES = ["Cpu", "Simd", "Gpu", "Npu", "Tpu", "Lpu", "Photonic", "Quantum"]


def in_utf16_order(value):
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be"))
        return {key: in_utf16_order(value[key]) for key in keys}
    return [in_utf16_order(item) for item in value] if isinstance(value, list) else value


def canonical():
    def jcs(name, text):
        value = in_utf16_order(json.loads(text))
        form = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return {"name": name, "text": text, "canonical": form, "id": content_id(form.encode())}

    def cbor(name, value):
        data = cbor2.dumps(in_byte_order(value))
        return {"name": name, "hex": data.hex(), "id": content_id(data)}

    def refused(member, *rows):
        return [{"name": name, member: given, "reason": reason} for name, given, reason in rows]

    edges = [0, 23, 24, 255, 256, 2**16 - 1, 2**16, 2**32 - 1, 2**32, 2**64 - 1]
    return {
        "jcs": [
            jcs("keys in order", '{"a":1,"b":[true,false],"c":{"d":"e"}}'),
            jcs(
                "the same, spelt otherwise", '{ "c": {"d": "\\u0065"},\n"b": [true, false], "a": 1}'
            ),
            jcs(
                "keys by UTF-16 and not by code point",
                '{"\\ufb01":1,"\\ud83d\\udd0b":2,"z":3,"":4}',
            ),
            jcs("escapes", '["\\u0000\\u001f\\u007f\\b\\t\\n\\f\\r\\"\\\\\\/\\u00b5\\u2028"]'),
            jcs("text is not normalised", '["\\u00e9","e\\u0301"]'),
            jcs("the widest integers", f"[{2**53 - 1}, {1 - 2**53}, 0]"),
            jcs("empty containers", '{"b": [ ], "a": { }}'),
            jcs("longer than a chunk of BLAKE3", json.dumps(list(range(400)))),
        ],
        "jcs_refused": refused(
            "text",
            ("a fraction", '{"a":0.5}', "float"),
            ("a whole float", '{"a":1.0}', "float"),
            ("an exponent", '{"a":1e3}', "float"),
            ("2^53", f"[{2**53}]", "beyond"),
            ("minus 2^53", f"[{-(2**53)}]", "beyond"),
            ("a repeated key", '{"a":1,"\\u0061":1}', "repeated"),
            ("half a surrogate pair", '["\\ud83d"]', "surrogate"),
            ("a second value", "{}{}", "found '{'"),
        ),
        "cbor": [
            cbor("each width of integer", edges),
            cbor("negative integers", [-1 - edge for edge in edges]),
            cbor("strings", ["", "µJ", "x" * 24, b"", bytes(24)]),
            cbor("shorter text keys first", {"aa": 1, "b": 2, "a": {"total": [], "tier": {}}}),
            cbor("integer keys by their bytes", {-1: 0, 256: 0, 10: 0}),
        ],
        "cbor_refused": refused(
            "hex",
            ("a long integer", "1817", "shortest form"),
            ("a long length", "780161", "shortest form"),
            ("an indefinite length", "9f01ff", "definite"),
            ("keys out of order", "a2616201616101", "out of order"),
            ("a longer key first", "a262616101616201", "out of order"),
            ("a repeated key", "a2616101616101", "repeated"),
            ("a float", "f93c00", "floats"),
            ("a boolean", "f5", "booleans"),
            ("null", "f6", "null"),
            ("a tag", "c101", "tags"),
            ("text that is not UTF-8", "61ff", "UTF-8"),
            ("a spare byte", "0100", "trailing"),
            ("a missing byte", "6261", "truncated"),
        ),
    }


def decisions(group, decide, cases, grants):
    """Every case, under each of the named grants of one group."""
    return [
        {
            "name": name,
            "grants": {group: grant} if grant else {},
            "cases": [case | {"allowed": decide(grant, **case)} for case in cases],
        }
        for name, grant in {"the empty grant": {}, **grants}.items()
    ]


def matches(globs, path, beneath=""):
    def pattern(glob):
        parts = {"/**": "(/.*)?", "*": "[^/]*", "?": "[^/]"}
        return re.sub(r"/\*\*|.", lambda found: parts.get(found[0], re.escape(found[0])), glob)

    return any(re.fullmatch(pattern(glob) + beneath, path) for glob in globs)


def may_touch(grant, path, mode):
    carved = grant.get("deny", []) + (grant.get("deny_write", []) if mode != "read" else [])
    return matches(grant.get(mode, []), path) and not matches(carved, path, "(/.*)?")


def may_connect(grant, endpoint):
    host, port = endpoint.rsplit(":", 1)
    if host.startswith("["):
        host = f"[{ipaddress.ip_address(host[1:-1])}]"

    def covers(granted):
        name, number = granted.rsplit(":", 1)
        named = host.lower().endswith(name[1:]) if name[:2] == "*." else host.lower() == name
        return named and number in (port, "*")

    return any(map(covers, grant.get("outbound", [])))


def may_use_key(grant, key, mode):
    return grant.get(mode, False) and key.startswith(tuple(grant.get("prefixes", [])))


def may_navigate(grant, url):
    def origin(text):
        parts = urlsplit(text)
        return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]

    return grant.get("enabled", False) and origin(url) in map(origin, grant.get("origins", []))


def access():
    paths = ["/data", "/data/a.csv", "/data/.b.csv", "/data/sub/c.csv", "/data2/a.csv", "/"]
    modes = ["read", "write", "delete"]
    endpoints = ["example.com:443", "EXAMPLE.com:80", "api.example.com:443", "badexample.com:443"]
    endpoints += ["example.com.example.org:443", "203.0.113.7:443", "203.0.113.8:443"]
    endpoints += ["[2001:db8:0::1]:443"]
    urls = ["https://example.com/a?b", "https://example.com:443/", "http://example.com/"]
    urls += ["http://example.com:443/", "https://example.com:8443/", "https://www.example.com/"]
    everything = {mode: ["/data/**"] for mode in modes}
    return {
        "storage": decisions(
            "storage",
            may_touch,
            [{"path": path, "mode": mode} for path in paths for mode in modes],
            {
                **{f"{mode} alone": {mode: ["/data/**"]} for mode in modes},
                "one file": {"read": ["/data/a.csv"]},
                "patterns": {"read": ["/data/*.csv"], "write": ["/data/**/?.csv"]},
                "carve-outs": everything | {"deny": ["/data/sub"], "deny_write": ["/data/a.csv"]},
            },
        ),
        "network": decisions(
            "network",
            may_connect,
            [{"endpoint": endpoint} for endpoint in endpoints],
            {
                "one name and port": {"outbound": ["example.com:443"]},
                "any port": {"outbound": ["example.com:*"]},
                "names beneath one": {"outbound": ["*.example.com:443"]},
                "addresses": {"outbound": ["203.0.113.7:443", "[2001:db8::1]:443"]},
                "inbound is no egress": {"inbound": True, "inbound_ports": [443]},
            },
        ),
        "kv": decisions(
            "kv",
            may_use_key,
            [{"key": key, "mode": mode} for key in ("app/k", "app", "b/k") for mode in modes[:2]],
            {
                "read alone": {"read": True, "prefixes": ["app/"]},
                "write alone": {"write": True, "prefixes": ["app/"]},
                "modes without a prefix": {"read": True, "write": True},
                "a prefix without a mode": {"prefixes": ["app/"]},
                "the empty prefix": {"read": True, "prefixes": [""]},
            },
        ),
        "browser": decisions(
            "browser",
            may_navigate,
            [{"url": url} for url in urls],
            {
                "https": {"enabled": True, "origins": ["https://example.com"]},
                "http": {"enabled": True, "origins": ["http://example.com"]},
                "another port": {"enabled": True, "origins": ["https://example.com:8443"]},
                "no origin": {"enabled": True},
                "not enabled": {"origins": ["https://example.com"]},
            },
        ),
    }


def may_execute(grant, name, **file):
    if not grant.get("exec") or file["id"] in grant.get("deny_hashes", []):
        return False
    if "allow_hashes" in grant:
        return file["id"] in grant["allow_hashes"]
    return bool({name, "*"} & set(grant.get("programs", [])))


def programs():
    good, bad = content_id(b"good"), content_id(b"bad")
    cases = [
        {"name": name, "bytes": text, "id": content_id(text.encode())}
        for name in ("tool", "renamed")
        for text in ("good", "bad", "other")
    ]
    granted = {
        "exec and no program": {},
        "any program": {"programs": ["*"]},
        "a name": {"programs": ["tool"]},
        "a hash": {"allow_hashes": [good]},
        "a hash overrides a name": {"programs": ["tool"], "allow_hashes": [good]},
        "a hash overrides any program": {"programs": ["*"], "allow_hashes": [good]},
        "a denial under any name": {"programs": ["*"], "deny_hashes": [bad]},
        "a denial overrides a name": {"programs": ["tool"], "deny_hashes": [bad]},
        "a denial overrides a hash": {"allow_hashes": [good, bad], "deny_hashes": [bad]},
    }
    grants = {name: {"exec": True} | grant for name, grant in granted.items()}
    grants["lists without exec"] = {"programs": ["*"], "allow_hashes": [good]}
    return {"exec": decisions("process", may_execute, cases, grants)}


def tiers():
    isolations = ["trusted", None, "untrusted", "multi_tenant", "unikernel", "own_kernel"]
    isolations += ["confidential", "sovereign"]
    needs = {
        "nothing more": (0, {}),
        "Simd": (0, {"compute": {"devices": ["Cpu", "Simd"]}}),
        "exec": (2, {"process": {"exec": True}}),
        "a browser": (2, {"browser": {"enabled": True}}),
        "a display": (2, {"display": {"enabled": True, "max_width": 8, "max_height": 8}}),
        "a Gpu": (2, {"compute": {"devices": ["Gpu"]}}),
        "an assigned device": (5, {"compute": {"devices": ["Gpu"], "passthrough": True}}),
        "a confidential device": (6, {"compute": {"devices": ["Gpu"], "confidential": True}}),
    }
    alone = {f"a {name}": (2, {"compute": {"devices": [name]}}) for name in CLASSES[3:]} | {
        "storage": (0, {"storage": {"read": ["/data/**"], "max_iops": 100}}),
        "the network": (0, {"network": {"outbound": ["example.com:443"]}}),
        "keys": (0, {"kv": {"read": True, "prefixes": ["app/"]}}),
        "inference": (0, {"host": {"inference": True}}),
        "programs without exec": (0, {"process": {"programs": ["*"]}}),
        "origins without a browser": (0, {"browser": {"origins": ["https://example.com"]}}),
    }
    rows = itertools.chain(
        itertools.product(isolations, needs.items()), itertools.product([None], alone.items())
    )
    return {
        "required": [
            {
                "name": f"{isolation or 'no isolation'}, with {name}",
                "grants": grants | ({"isolation": isolation} if isolation else {}),
                "tier": f"S{max(least, isolations.index(isolation))}",
            }
            for isolation, (name, (least, grants)) in rows
        ]
    }


def record(name, estimated_uj, provenance="Estimator", **measured):
    return {"class": name, "estimated_uj": estimated_uj, "provenance": provenance, **measured}


def total_of(devices):
    parts = [part for part in ("estimated_uj", "measured_uj") if all(part in d for d in devices)]
    return {part: sum(device[part] for device in devices) for part in parts}


def payload_of(devices, **changes):
    members = {"sandbox_receipt": "sandbox/1", "steward": KEY["host_id"], "tier": "S2"}
    members |= {"unit_id": content_id(b"unit"), "sequence": 7, "nonce": "5a" * 16}
    members |= {"devices": devices, "total": total_of(devices)} | changes
    return cbor2.dumps(in_byte_order(members))


def envelope_of(payload, seed=SEED, alg=-8):
    protected = cbor2.dumps({1: alg, 4: KEY["host_id"].encode()})
    signed = SigningKey(seed).sign(cbor2.dumps(["Signature1", protected, b"", payload]))
    return base64url(cbor2.dumps(cbor2.CBORTag(18, [protected, {}, payload, signed.signature])))


def receipts():
    cpu, gpu = record("Cpu", 1200), record("Gpu", 900, "HwShunt", measured_uj=1000)
    counted = record("Cpu", 1200, "HwShunt", measured_uj=1100)

    def valid(name, *devices):
        payload = payload_of(list(devices))
        vector = {"name": name, "envelope": envelope_of(payload), "receipt_id": content_id(payload)}
        return vector | {"devices": list(devices), "total": total_of(devices)}

    def invalid(name, reason, *devices, seed=SEED, alg=-8, **changes):
        envelope = envelope_of(payload_of(list(devices), **changes), seed, alg)
        return {"name": name, "envelope": envelope, "reason": reason}

    def without(name):
        payload = cbor2.loads(payload_of([cpu]))
        del payload[name]
        envelope = envelope_of(cbor2.dumps(payload))
        return {"name": f"no {name}", "envelope": envelope, "reason": f'"{name}" is missing'}

    huge = [record(name, 2**63) for name in CLASSES[:2]]
    return KEY | {
        "valid": [
            valid("an estimate", cpu),
            valid("a measurement", counted),
            valid("a measured zero", record("Cpu", 0, "HwShunt", measured_uj=0)),
            valid("a model", record("Cpu", 5, "ModelBased")),
            valid("a model beside a reading", record("Cpu", 5, "ModelBased", measured_uj=9), gpu),
            valid("one class unmeasured, so no measured total", cpu, gpu),
            valid("each class measured", counted, gpu),
            valid(
                "all eight classes",
                *(record(name, 256**i % 10**15) for i, name in enumerate(CLASSES)),
            ),
        ],
        "invalid": [
            *map(without, ["unit_id", "tier", "devices", "total", "sequence", "nonce"]),
            invalid("no record", "no device", total={"estimated_uj": 0}),
            invalid("two records of a class", "one record", cpu, cpu),
            invalid("classes out of order", "in order", gpu, cpu),
            invalid("an unknown class", "unknown device class", record("Fpga", 1)),
            invalid("an unknown provenance", "unknown provenance", record("Cpu", 1, "Guess")),
            invalid("a measured Estimator", "must not carry", cpu | {"measured_uj": 1}),
            invalid("an unmeasured HwShunt", "needs a measured_uj", record("Cpu", 1, "HwShunt")),
            invalid(
                "a class left out of the total", "not the sum", cpu, gpu, total=total_of([cpu])
            ),
            invalid(
                "another measured total",
                "not the sum",
                gpu,
                total=total_of([gpu]) | {"measured_uj": 1},
            ),
            invalid("a measured total withheld", "not the sum", gpu, total={"estimated_uj": 900}),
            invalid(
                "a measured total in part",
                "every class",
                cpu,
                gpu,
                total={"estimated_uj": 2100, "measured_uj": 1000},
            ),
            invalid("a total that wraps", "64 bits", *huge, total={"estimated_uj": 0}),
            invalid("negative energy", "whole microjoules", record("Cpu", -1)),
            invalid("a float", "floats", record("Cpu", 1.5)),
            invalid("a tier by its name", "S0 to S7", cpu, tier="Sandbox"),
            invalid("another profile", "sandbox/1", cpu, sandbox_receipt="sandbox/2"),
            invalid("another steward", "steward", cpu, steward="did:key:z6Mk"),
            invalid("another key", "signature", cpu, seed=bytes(32)),
            invalid("another algorithm", "EdDSA", cpu, alg=-7),
        ],
    }


MAKERS = {make.__name__: make for make in (canonical, access, receipts, tiers, programs)}


def written(value, depth=0):
    """A line for each member of a vector, and for each of its cases."""
    flat = depth > 3 or (depth == 3 and not isinstance(value, list))
    if flat or not value or not isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, dict):
        ends, items = "{}", [f"{json.dumps(k)}: {written(v, depth + 1)}" for k, v in value.items()]
    else:
        ends, items = "[]", [written(item, depth + 1) for item in value]
    indent = "\n" + " " * depth
    return f"{ends[0]}{indent} " + f",{indent} ".join(items) + indent + ends[1]


if __name__ == "__main__":
    print(written(MAKERS[sys.argv[1]]()))
