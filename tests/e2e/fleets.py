"""What the tests of fleets share, with a second implementation of the tree, from RFC 9162."""

import json
import os

from evidence import base64url, blake3, content_id, jcs, prefixed, public_key, verify
from harness import wait_until
from nacl.signing import VerifyKey

# Notes each start in marks/ran. An item named held… waits for marks/go.
SCRIPT = """echo "$1" >> marks/ran
case $1 in held*) until [ -e marks/go ]; do sleep 0.05; done; esac
echo "did $1"
"""
MARKING = ["--rw", "marks", "--timeout", "5m", "--", "sh", "-c", SCRIPT, "sh", "{}"]


def command(box, items, *words):
    """The words of `fleet run`, once the items are in a file."""
    (box.work / "marks").mkdir(exist_ok=True)
    box.write("list", b"".join(os.fsencode(item) + b"\n" for item in items))
    return ["fleet", "run", "--items", "list", "--out", "out", *words]


def ran(box):
    path = box.work / "marks/ran"
    return path.read_text().split() if path.exists() else []


def await_journal(box, lines, timeout=60):
    path = box.work / "out/unfinished/journal"
    wait_until(lambda: path.exists() and path.read_bytes().count(b"\n") >= lines, timeout)
    return path


def entries(folder):
    return [json.loads(line) for line in (folder / "items.jsonl").read_bytes().splitlines()]


def item_bytes(item):
    return bytes.fromhex(item["hex"]) if isinstance(item, dict) else item.encode()


def leaf(entry):
    attestation_id = content_id(jcs(entry["bundle"]["attestation"]["core"]))
    return blake3(b"\0" + prefixed(item_bytes(entry["item"]), attestation_id))


def split(leaves):
    return 1 << (len(leaves) - 1).bit_length() - 1


def root(leaves):
    if len(leaves) == 1:
        return leaves[0]
    return blake3(b"\1" + root(leaves[: split(leaves)]) + root(leaves[split(leaves) :]))


def path(index, leaves):
    if len(leaves) == 1:
        return []
    left, right = leaves[: split(leaves)], leaves[split(leaves) :]
    if index < len(left):
        return [*path(index, left), root(right)]
    return [*path(index - len(left), right), root(left)]


def written(digest):
    return "b3:" + base64url(digest)


def signer(entry):
    return entry["bundle"]["attestation"]["core"]["host_id"]


def check(folder, host_id):
    """Raises unless `host_id` signed exactly these entries. Returns them."""
    record, found = json.loads((folder / "fleet.json").read_bytes()), entries(folder)
    core = record["core"]
    VerifyKey(public_key(host_id)).verify(jcs(core), bytes.fromhex(record["signature_hex"]))
    assert (core["profile"], core["count"]) == ("sandbox.fleet/1", len(found))
    assert core["root"] == written(root([leaf(entry) for entry in found]))
    assert core["nodes"] == sorted({signer(entry) for entry in found})
    for entry in found:
        verify(entry["bundle"], signer(entry))
        argv = [entry["item"] if word == "{}" else word for word in core["command"]]
        assert entry["bundle"]["unit"]["entrypoint"]["argv"] == argv
    return found
