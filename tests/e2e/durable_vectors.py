"""Prints conformance/durable.json. Every byte is made here, apart from joulebox's code."""

import json
import struct

import cbor2
import durables
import evidence
from durables import FILE, FOLDER, LINK, PIPE, Chain, digest_of, entry, folder, reference
from evidence import base64url, blake3, content_id, in_byte_order, jcs, prefixed, signed
from nacl.signing import SigningKey

SEED, OTHER_SEED, STRANGER = (bytes(range(first, first + 32)) for first in (0, 32, 64))
DAY_US = 86400 * 10**6
MANIFEST, OTHER_MANIFEST = (content_id(name) for name in (b"a manifest", b"another manifest"))
GRANTS = {
    "isolation": "untrusted",
    "compute": {
        "devices": ["Cpu"],
        "energy_budget_uj": 10**9,
        "cpu_time_ms": 5000,
        "memory_bytes": 1 << 28,
    },
    "storage": {"read": [], "write": [], "delete": []},
    "network": {"outbound": [], "inbound": False},
    "kv": {"read": False, "write": False, "prefixes": []},
    "host": {"logging": False, "clock": False, "random": False, "inference": False},
    "process": {"exec": False, "programs": [], "max_processes": 0},
    "browser": {"enabled": False, "origins": [], "headless": False},
    "display": {"enabled": False, "vnc": False, "max_width": 0, "max_height": 0},
}
ONLINE = GRANTS | {"network": {"outbound": ["example.com:443"], "inbound": False}}
UNIT = {"nonce_hex": "01" * 16, "grants": GRANTS}
TWIN = UNIT | {"nonce_hex": "02" * 16}
DECLARED = UNIT | {"manifest": MANIFEST, "image": "sha256:" + "ab" * 32}
EMPTY = reference(folder())
LARGE = {"files": content_id(b"a folder"), "entries": 3, "bytes": 10**9}


def envelope(claims, seed):
    protected = cbor2.dumps({1: -8, 4: evidence.did_key(seed).encode()})
    payload = cbor2.dumps(in_byte_order(claims))
    signature = SigningKey(seed).sign(cbor2.dumps(["Signature1", protected, b"", payload]))
    wire = cbor2.dumps(cbor2.CBORTag(18, [protected, {}, payload, signature.signature]))
    return base64url(wire), content_id(payload)


def bundle_of(unit, challenge, energy_uj, at_us, seed):
    host, unit_id = evidence.did_key(seed), content_id(jcs(unit))
    claims = {"sandbox_receipt": "sandbox/1", "steward": host, "unit_id": unit_id, "tier": "S2"}
    claims |= {"sequence": 1, "nonce": challenge.hex(), "total": {"estimated_uj": energy_uj}}
    claims["devices"] = [{"class": "Cpu", "provenance": "Estimator", "estimated_uj": energy_uj}]
    receipt, receipt_id = envelope(claims, seed)
    core = {"profile": "sandbox.attestation/1", "unit_id": unit_id, "image_id": unit["image_id"]}
    core |= {"grants_id": content_id(jcs(unit["grants"])), "tier": "S2", "receipt_id": receipt_id}
    core |= {"outcome": {"kind": "Completed"}, "host_id": host}
    core |= {"devices": [{"class": "Cpu", "model": "Example", "driver": "example/1"}]}
    core |= {"started_at_us": at_us, "finished_at_us": at_us + 1}
    ids = {"attestation_id": content_id(jcs(core)), "receipt_id": receipt_id, "tier": "S2"}
    claims = {6: at_us // 10**6, 10: blake3((unit_id + receipt_id).encode()), -70001: ids}
    claims |= {256: b"\x01" + blake3(evidence.public_key(host)), 265: evidence.EAT_PROFILE}
    claims[273] = [[42, digest_of(unit["image_id"])]]
    bundle = {"format": "joulebox.bundle/1", "unit": unit, "attestation": signed(core, seed)}
    return bundle | {"receipt": receipt, "eat": envelope(claims, seed)[0]}


class Story(Chain):
    """Each step is right unless its keywords make it wrong."""

    def __init__(self, unit=UNIT, **members):
        super().__init__(SEED, unit, **members)
        self.unit, self.snapshot, self.suspended = unit, None, False
        self.executed_uj = self.idle_uj = 0

    def on(self, seed):
        self.seed = seed
        return self

    def execute(self, energy_uj=4200, grants=GRANTS, head=None, ran=(), **members):
        storage = {mode: ["/w/**"] for mode in ("read", "write", "delete")}
        start = {"argv": ["true"], "cwd": "/workspace", "env": {}, "mounts": {"/workspace": "/w"}}
        unit = {"image_id": content_id(b"true"), "entrypoint": start}
        unit |= {"grants": grants | {"storage": storage}} | dict(ran)
        bundle = bundle_of(unit, digest_of(head or self.head), energy_uj, self.at_us, self.seed)
        self.executed_uj += energy_uj
        right = {"attestation_id": evidence.verify(bundle, evidence.did_key(self.seed))}
        return self.add("Executed", bundle=bundle, **right | {"estimated_uj": energy_uj} | members)

    def suspend(self, snapshot=LARGE):
        self.snapshot, self.suspended = snapshot, True
        return self.add("Suspended", snapshot=snapshot)

    def resume(self, after_us=DAY_US, **members):
        right = {"snapshot": self.snapshot, "idle_uj": durables.idle_uj(self.snapshot, after_us)}
        self.idle_uj, self.suspended = self.idle_uj + right["idle_uj"], False
        return self.add("Resumed", after_us, **right | members)


def valid(name, story):
    vector = {"name": name, "record": story.text().decode(), "unit_id": story.unit_id}
    vector |= {"grants_id": content_id(jcs(story.unit["grants"]))}
    vector |= {
        "genesis": durables.genesis(story.unit),
        "head": story.head,
        "suspended": story.suspended,
    }
    return vector | {"executed_uj": story.executed_uj, "idle_uj": story.idle_uj}


def invalid(name, reason, lines, **more):
    lines = lines.lines if isinstance(lines, Story) else lines
    return {"name": name, "record": b"".join(lines).decode(), "reason": reason} | more


def valid_records():
    in_it = {"environment": MANIFEST}
    declared = Story(DECLARED).execute(ran=in_it).suspend(LARGE | {"manifest": MANIFEST})
    return [
        valid("just started", Story()),
        valid("suspended", Story().suspend()),
        valid("a whole life", Story().execute().suspend().resume().execute(800)),
        valid("an exec that left no evidence", Story().add("Interrupted")),
        valid("nothing parked for no time is not free", Story().suspend(EMPTY).resume(0)),
        valid("a clock that went back", Story().suspend().resume(-DAY_US)),
        valid("idle energy is rounded up", Story().suspend().resume(834)),
        valid("resumed on another host", Story().suspend().on(OTHER_SEED).resume().execute()),
        valid("in an environment", declared.resume()),
    ]


def invalid_records():
    whole = Story().suspend().resume().add("Interrupted")
    start, suspended, resumed, last = whole.lines
    online = Story(UNIT | {"grants": ONLINE})
    parked = LARGE | {"manifest": MANIFEST}
    drifted = LARGE | {"manifest": OTHER_MANIFEST}
    broken, spliced, changed = "chain is broken", "spliced in", "not the one that was suspended"
    return [
        invalid("empty", "empty", []),
        invalid("cut within a line", "within a line", [start, suspended[:-1]]),
        invalid("cut before a known head", "never reaches", whole.lines[:-1], head=whole.head),
        invalid("without its start", broken, [suspended, resumed]),
        invalid("started twice", broken, [start, start]),
        invalid("a gap", broken, [start, last]),
        invalid("out of order", broken, [start, resumed, suspended]),
        invalid("a segment twice", broken, [*whole.lines, last]),
        invalid("an edit", "segment 2", [start, suspended.replace(b'"entries":3', b'"entries":4')]),
        invalid("a stranger's segment", "not trusted", Story().on(STRANGER).suspend()),
        invalid("another genesis", "genesis", Story(prev=durables.genesis(TWIN))),
        invalid("spliced from another run", spliced, [start, Story(TWIN).suspend().lines[1]]),
        invalid("spliced from other grants", spliced, [start, online.suspend().lines[1]]),
        invalid("a later profile", "profile", Story(profile="sandbox.runrecord/2")),
        invalid("an unknown member", "extra", Story().add("Interrupted", extra=1)),
        invalid("another kind's member", "has no", Story().add("Interrupted", idle_uj=1)),
        invalid("a manifest without an image", "both", Story(UNIT | {"manifest": MANIFEST})),
        invalid("suspended twice", "cannot be Suspended", Story().suspend().suspend()),
        invalid("resumed twice", "cannot be Resumed", Story().suspend().resume().resume()),
        invalid("executed while suspended", "cannot be Executed", Story().suspend().execute()),
        invalid("other files", changed, Story().suspend().resume(snapshot=LARGE | EMPTY)),
        invalid(
            "a memory image from nowhere",
            changed,
            Story().suspend().resume(snapshot=LARGE | {"memory": MANIFEST}),
        ),
        invalid("a drifted suspension", "drifted", Story(DECLARED).suspend(drifted)),
        invalid("a suspension without the manifest", "drifted", Story(DECLARED).suspend()),
        invalid(
            "a drifted resumption",
            changed,
            Story(DECLARED).suspend(parked).resume(snapshot=drifted),
        ),
        invalid("parked for free", "idle_uj", Story().suspend(EMPTY).resume(0, idle_uj=0)),
        invalid("parked for less", "idle_uj", Story().suspend().resume(idle_uj=1)),
        invalid("less energy than the receipt", "bundle's", Story().execute(estimated_uj=1)),
        invalid("another attestation's id", "bundle's", Story().execute(attestation_id=MANIFEST)),
        invalid("another run's bundle", "challenge", Story().execute(head=Story(TWIN).head)),
        invalid("an exec with more grants", "network.outbound", Story().execute(grants=ONLINE)),
        invalid("an exec outside the environment", "environment", Story(DECLARED).execute()),
    ]


def tree(name, *used, reason=None, sent=None, **members):
    objects = [each.hex() for each in sent or dict.fromkeys(used)]
    vector = {"name": name, "snapshot": reference(*used) | members, "objects_hex": objects}
    return vector | ({"reason": reason} if reason else {})


def valid_snapshots():
    inner = folder(entry("same", FILE, b"text", 0o400, -1))
    top = folder(
        entry("a", FILE, b"text", 0o755),
        entry("d", FOLDER, inner, 0o500),
        entry("l", LINK, b"../x", 0o777),
        entry("p", PIPE, b""),
        entry(b"\xff\n", FILE, b""),
    )
    return [
        tree("empty", folder()),
        tree("every kind, and shared bytes", top, b"text", inner, b"text", b"../x", b"", b""),
    ]


def invalid_snapshots():
    def one(name, reason, file="a", kind=FILE, data=b"x", mode=0o644, **members):
        return tree(name, folder(entry(file, kind, data, mode)), data, reason=reason, **members)

    top, empty, no_name = folder(entry("a", FILE, b"x")), folder(), "not that of one file"
    twice = folder(entry("a", LINK, b".."), entry("a", FOLDER, empty))
    unsorted = folder(entry("b", FILE, b""), entry("a", FILE, b""))
    late = folder(prefixed("a") + struct.pack("<4Q", FILE, 0, 0, 10**9) + blake3(b""))
    doubled = [empty]
    for _ in range(6):
        doubled.insert(0, folder(*(entry(name, FOLDER, doubled[0]) for name in "ab")))
    return [
        one("a changed file", "have changed", sent=[top, b"y"]),
        one("a changed folder", "have changed", sent=[folder(entry("b", FILE, b"x")), b"x"]),
        one("a missing object", "cut short", sent=[top]),
        one("a name that leads up", no_name, ".."),
        one("a name with a slash", no_name, "a/b"),
        one("a name with a zero", no_name, "a\0b"),
        one("no name", no_name, ""),
        one("a long name", "out of range", "a" * 256),
        one("a set-uid file", "mode is out of range", mode=0o4755),
        one("an unknown kind", "kind is out of range", kind=5),
        one("an empty link", "no link has", kind=LINK, data=b""),
        one("a pipe with bytes", "no pipe has", kind=PIPE),
        one("a file as a folder", "no joulebox.folder/1", kind=FOLDER),
        one("more bytes than recorded", "longer than", bytes=len(top)),
        one("fewer bytes than recorded", "fewer", bytes=len(top) + 2),
        tree("a link and a folder of one name", twice, b"..", empty, reason="repeats a name"),
        tree("names out of order", unsorted, b"", b"", reason="out of order"),
        tree("a whole second of nanoseconds", late, b"", reason="time is out of range"),
        tree("more entries than recorded", *doubled, reason="more entries", bytes=10**6),
    ]


def vectors():
    return {
        "test_seed_hex": SEED.hex(),
        "host_ids": [evidence.did_key(SEED), evidence.did_key(OTHER_SEED)],
        "valid": valid_records(),
        "invalid": invalid_records(),
        "valid_snapshots": valid_snapshots(),
        "invalid_snapshots": invalid_snapshots(),
    }


if __name__ == "__main__":
    print(json.dumps(vectors(), indent=1))
