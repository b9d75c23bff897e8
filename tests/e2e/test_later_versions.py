"""What a later release stored is refused by its format's name, and is left as it was.

The archive, the key-value store, held keys, secrets and calibrations have this test with their own.
"""

import json
import shutil

import evidence
import pytest
from evidence import signed
from harness import REPOSITORY

FIXTURES = REPOSITORY / "tests/fixtures"
SEED = bytes.fromhex(
    json.loads((REPOSITORY / "conformance/bundles.json").read_text())["test_seed_hex"]
)
SIGNER = (FIXTURES / "documents-1/host.pub").read_text().strip()
RUN = "run true"
REPLAY = f"replay run.journal --bundle run.json chance.wasm --key {SIGNER}"
FLEET = "fleet run --items items.txt --out out -- /usr/bin/echo {}"


def lay_out(box, fixture, place):
    """A place that begins with `state` is the state folder's."""
    folder = shutil.copytree(FIXTURES / fixture, box.root / place, dirs_exist_ok=True)
    for path in box.root.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    return folder


@pytest.mark.parametrize(
    ("fixture", "place", "file", "tag", "command"),
    [
        ("store-1", "state", "key.json", "joulebox.key/", RUN),
        ("store-1", "state", "sequence.json", "joulebox.sequence/", RUN),
        ("store-1", "state", "trusted.json", "joulebox.trusted/", f"key trust {SIGNER}"),
        ("store-1", "state", "runs.jsonl", "joulebox.run/", "log verify"),
        ("builds-1", "state", "builds-head.json", "joulebox.build-head/", "build verify"),
        ("builds-1", "state", "builds.jsonl", "sandbox.build/", "build verify"),
        ("pool-1", "state/pools", "*/account.jsonl", "joulebox.pool/", "pool status"),
        ("pool-1", "state/pools", "*/account.jsonl", "sandbox.pool/", "pool status"),
        (
            "durable-1",
            "state/durable",
            "*/setting.json",
            "joulebox.durable/",
            "durable resume work",
        ),
        ("durable-1", "state/durable", "*/record.jsonl", "sandbox.runrecord/", "durable show work"),
        ("host-1", "work", "host.json", "joulebox.host/", RUN),
        ("documents-1", "work", "s0.json", "joulebox.bundle/", "verify s0.json"),
        ("documents-1", "work", "build.json", "joulebox.build-file/", "build build.json"),
        ("journal-1", "work", "run.journal", "joulebox.journal/", REPLAY),
        ("fleet-job-1", "work", "out/job.json", "joulebox.fleet-job/", FLEET),
        ("fleet-1", "work", "proof.json", "joulebox.fleet-proof/", "fleet verify proof.json"),
    ],
)
def test_a_later_format_is_named(user_box, fixture, place, file, tag, command):
    (path,) = lay_out(user_box, fixture, place).glob(file)
    later = path.read_bytes().replace(f"{tag}1".encode(), f"{tag}9".encode())
    assert later != path.read_bytes()
    path.write_bytes(later)
    host = {"JOULEBOX_CONFIG": path} if fixture == "host-1" else {}
    result = user_box.joulebox(*command.split(), env=host).expect(125 if command == RUN else 1)
    assert f"{tag}1" in result.err
    assert path.read_bytes() == later


def test_a_later_attestation_is_named(user_box):
    bundle = json.loads((FIXTURES / "documents-1/s0.json").read_text())
    core = bundle["attestation"]["core"] | {"profile": "sandbox.attestation/9"}
    path = user_box.write("later.json", json.dumps(evidence.reseal(bundle, core, SEED)))
    assert (
        "sandbox.attestation/" in user_box.joulebox("verify", path, "--key", SIGNER).expect(1).err
    )


def test_a_later_manifest_is_named(user_box):
    path = lay_out(user_box, "documents-1", "work") / "manifest.json"
    stored = json.loads(path.read_text())
    core = stored["manifest"]["core"] | {"profile": "sandbox.manifest/9"}
    path.write_text(json.dumps(stored | {"manifest": signed(core, SEED)}))
    user_box.joulebox("key", "trust", SIGNER).ok()
    result = user_box.joulebox("manifest", "devcontainer.json", "--check", path).expect(1)
    assert "sandbox.manifest/1" in result.err


def test_a_later_account_of_a_pool_is_not_to_be_cut(user_box):
    (path,) = lay_out(user_box, "pool-1", "state/pools").glob("*/account.jsonl")
    path.write_text(path.read_text().replace("joulebox.pool/1", "joulebox.pool/9"))
    assert "use the version" in user_box.joulebox("pool", "status").expect(1).err
