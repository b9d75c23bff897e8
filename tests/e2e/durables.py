"""Drives durable runs, and holds a second implementation of their formats, written from
docs/durable.md. It shares no code with joulebox."""

import json
import os
import stat
import struct

import evidence
from evidence import blake3, content_id, jcs, prefixed, signed
from nacl.signing import VerifyKey

PROFILE = "sandbox.runrecord/1"
ARCHIVE = "joulebox.durable-archive/1"
FILE, FOLDER, LINK, PIPE = 1, 2, 3, 4


class Run:
    """One durable run of a box. `run.suspend()` is `joulebox durable suspend NAME`."""

    def __init__(self, box, name="work"):
        self.box = box
        self.name = name
        self.folder = box.state / "durable" / name
        self.record = self.folder / "record.jsonl"

    def __getattr__(self, command):
        words = "durable", command.rstrip("_"), self.name
        return lambda *args, **options: self.box.joulebox(*words, *args, **options)

    def spawn(self, command, *args, **options):
        return self.box.spawn(self.box.binary, "durable", command, self.name, *args, **options)

    def sh(self, script, **options):
        return self.exec("--quiet", "--", "sh", "-c", script, **options)

    def facts(self):
        return self.show("--json").ok().json

    def kinds(self):
        return [segment["kind"] for segment in self.facts()["segments"]]

    def workspace(self):
        place = json.loads((self.folder / "setting.json").read_bytes())["place"]
        return self.box.root / "state.workspaces" / place

    def objects(self):
        return {path.name: path for path in (self.folder / "objects").iterdir()}

    def lines(self):
        return self.record.read_bytes().splitlines(keepends=True)


def started(box, *options, name="work"):
    run = Run(box, name)
    run.start(*options).ok()
    return run


def refused(result, *reasons, status=1):
    result.expect(status)
    assert all(reason in result.err for reason in reasons), result


def files_of(path):
    """All that a snapshot keeps of a folder, as one id."""
    return snapshot_of(path)[0]["files"]


def digest_of(name):
    return evidence.unbase64(name.removeprefix("b3:"))


def genesis(unit):
    return content_id(prefixed(PROFILE, content_id(jcs(unit)), content_id(jcs(unit["grants"]))))


def idle_uj(snapshot, parked_us):
    return max(1, -(-snapshot["bytes"] * max(0, parked_us) * 1200 // 10**15))


class Chain:
    """Writes a record, and checks nothing."""

    def __init__(self, seed, unit, at_us=10**15, **members):
        self.seed = seed
        self.unit_id = content_id(jcs(unit))
        self.head = genesis(unit)
        self.at_us = at_us
        self.lines = []
        self.add("Started", 0, unit=unit, **members)

    def add(self, kind, after_us=10**6, **members):
        self.at_us += after_us
        core = {"profile": PROFILE, "kind": kind, "unit_id": self.unit_id, "prev": self.head}
        core |= {"at_us": self.at_us} | members
        self.head = content_id(jcs(core))
        self.lines.append(jcs(signed(core, self.seed)) + b"\n")
        return self

    def text(self):
        return b"".join(self.lines)


def verify(record, *host_ids):
    """Raises unless the record is whole. Returns its head and its energy so far."""
    keys = {evidence.public_key(host_id).hex(): host_id for host_id in host_ids}
    cores = []
    for line in record.splitlines():
        sealed = json.loads(line)
        assert line == jcs(sealed) and sealed["public_key_hex"] in keys
        key = VerifyKey(bytes.fromhex(sealed["public_key_hex"]))
        key.verify(jcs(sealed["core"]), bytes.fromhex(sealed["signature_hex"]))
        cores.append(sealed["core"])
    unit = cores[0]["unit"]
    head, total_uj, last = genesis(unit), 0, None
    for core in cores:
        assert (core["profile"], core["prev"]) == (PROFILE, head)
        assert core["unit_id"] == content_id(jcs(unit))
        if core["kind"] == "Executed":
            bundle = core["bundle"]
            signer = keys[bundle["attestation"]["public_key_hex"]]
            assert evidence.verify(bundle, signer) == core["attestation_id"]
            receipt = evidence.receipt_of(bundle)
            assert receipt["nonce"] == digest_of(head).hex()
            assert receipt["total"]["estimated_uj"] == core["estimated_uj"]
            assert bundle["unit"].get("environment") == unit.get("manifest")
        if core["kind"] == "Resumed":
            assert core["snapshot"] == last["snapshot"]
            assert core["idle_uj"] == idle_uj(core["snapshot"], core["at_us"] - last["at_us"])
        total_uj += core.get("estimated_uj", 0) + core.get("idle_uj", 0)
        head, last = content_id(jcs(core)), core
    return head, total_uj


def entry(name, kind, data, mode=0o644, modified_ns=10**18):
    numbers = struct.pack("<QQqQ", kind, mode, *divmod(modified_ns, 10**9))
    return prefixed(name) + numbers + blake3(data)


def folder(*entries):
    return prefixed("joulebox.folder/1") + b"".join(entries)


def snapshot_of(path):
    """The snapshot of a real folder, and its objects as an archive orders them."""

    def walk(place):
        entries, below = [], []
        for name in sorted(os.listdir(place)):
            child = os.path.join(place, name)
            info = os.lstat(child)
            if stat.S_ISDIR(info.st_mode):
                kind, used = FOLDER, walk(child)
            elif stat.S_ISLNK(info.st_mode):
                kind, used = LINK, [os.readlink(child)]
            elif stat.S_ISFIFO(info.st_mode):
                kind, used = PIPE, [b""]
            elif stat.S_ISREG(info.st_mode):
                with open(child, "rb") as file:
                    kind, used = FILE, [file.read()]
            else:
                continue
            entries.append(entry(name, kind, used[0], info.st_mode & 0o777, info.st_mtime_ns))
            below += used
        return [folder(*entries), *below]

    used = walk(os.fsencode(path))
    return reference(*used), list(dict.fromkeys(used))


def reference(*used):
    """The snapshot that uses these objects, each as often as it is named, the top folder first."""
    return {"files": content_id(used[0]), "entries": len(used) - 1, "bytes": sum(map(len, used))}


def archive(record, *objects):
    return prefixed(ARCHIVE, record, *objects)
