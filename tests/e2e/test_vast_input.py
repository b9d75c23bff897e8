"""Input past each limit that the docs state is refused, in little memory and little CPU time."""

import json
import os

import pytest
from nacl.signing import SigningKey

MIB = 1 << 20
VAST = 8 << 30  # of holes
CPU_SECONDS = 5

# The slow tests never run under ASan, which maps terabytes.
pytestmark = pytest.mark.slow


def holes(size=VAST, start=b""):
    def make(path):
        path.write_bytes(start)
        os.truncate(path, size)

    return make


def text(content):
    return lambda path: path.write_text(content())


def document(value):
    return text(lambda: json.dumps(value()))


def numbered(pattern, count):
    return [pattern.format(number) for number in range(count)]


def public_key(number):
    return SigningKey(number.to_bytes(32, "big")).verify_key.encode().hex()


def build_file(**members):
    return {"intent": "a", "steps": [{"run": "true"}]} | members


def long_line(path):
    with path.open("wb") as file:
        file.seek(200 * MIB)
        file.write(b"\n")


def many_mounts(path):
    path.touch()
    for name in numbered("{}", 20_001):
        os.link(path, path.parent / name)
    grants = {"read": numbered(f"{path.parent}/{{}}", 20_001)}
    path.write_text(json.dumps({"extends": "default", "storage": grants}))


DEEP = text(lambda: "[" * 500_000)
WASM = b"\0asm\1\0\0\0"
GRANTS = "run --grants input true"
SECRET = "secret set a --for a.test:443"
TEE = "tee verify --kind sev-snp"
TRUSTED = {"format": "joulebox.trusted/1"}

# The command, the file that is made for it, its maker, and words of the refusal.
ROWS = {
    "grants-size": (GRANTS, "input", holes(), 4 * MIB),
    "grants-endless": ("run --grants /dev/zero true", "input", holes(0), 4 * MIB),
    "grants-depth": (GRANTS, "input", DEEP, "32"),
    "grants-entries": (
        GRANTS,
        "input",
        document(lambda: {"storage": {"read": numbered("/{}", 65_537)}}),
        "65536",
    ),
    "mounts": (GRANTS, "input", many_mounts, "20000"),
    "bundle-size": ("verify input", "input", holes(), 32 * MIB),
    "bundle-endless": ("verify - </dev/zero", "input", holes(0), 32 * MIB),
    "bundle-depth": ("verify input", "input", DEEP, "32"),
    "key-file": ("key trust input", "input", holes(), "larger"),
    "build-size": ("build input", "input", holes(), 4 * MIB),
    "build-depth": ("build input", "input", DEEP, "32"),
    "build-intent": (
        "build input",
        "input",
        document(lambda: build_file(intent="a" * 65_537)),
        65_536,
    ),
    "build-steps": (
        "build input",
        "input",
        document(lambda: build_file(steps=[{"run": "true"}] * 1001)),
        "1000",
    ),
    "build-outputs": (
        "build input",
        "input",
        document(lambda: build_file(outputs=numbered("{}", 10_001))),
        "10000",
    ),
    "build-receipt": ("build verify input", "input", holes(), 256 * MIB),
    "manifest-size": ("manifest input", "input", holes(), 1 * MIB),
    "manifest-depth": ("manifest input", "input", DEEP, "line 1"),
    "manifest-items": (
        "manifest input",
        "input",
        document(lambda: {"image": "a", "containerEnv": dict.fromkeys(numbered("A{}", 1025), "")}),
        "1024",
    ),
    "manifest-name": (
        "manifest input",
        "input",
        document(lambda: {"image": "a" * 1025}),
        "1024",
    ),
    "module-size": ("run ./input", "input", holes(start=WASM), "256 MiB"),
    "secret-size": (f"{SECRET} <input", "input", holes(), "16384"),
    "tee-size": (f"{TEE} input", "input", holes(), 1 * MIB),
    "tee-cert-size": (f"{TEE} --cert input input", "input", holes(), 1 * MIB),
    "tee-cert-count": (f"{TEE}{' --cert input' * 17} input", "input", holes(1184), "16"),
    "host-size": ("run true", "../host.json", holes(), 1 * MIB),
    "host-depth": ("run true", "../host.json", DEEP, "32"),
    "own-key-size": ("run true", "../state/key.json", holes(), "key.json"),
    "trusted-size": ("verify last", "../state/trusted.json", holes(), "larger"),
    "trusted-keys": (
        "verify last",
        "../state/trusted.json",
        document(lambda: TRUSTED | {"keys": list(map(public_key, range(4097)))}),
        "4096",
    ),
    "log-line": ("log verify", "../state/runs.jsonl", long_line, "line 1"),
}


@pytest.mark.parametrize("row", ROWS)
def test_it_is_refused_within_a_cap(user_box, row):
    command, name, make, words = ROWS[row]
    box = user_box
    box.joulebox("run", "true").ok()
    make(box.work / name)
    variables = {"JOULEBOX_CONFIG": box.work / name} if "host.json" in name else {}
    script = f'ulimit -v {192 * 1024}; ulimit -t {CPU_SECONDS}; exec "$0" {command}'
    result = box.host("sh", "-c", script, box.binary, env=variables)
    assert result.status in ((125, 126) if command.startswith("run") else (1, 2)), result
    assert str(words) in result.err.replace(",", "") and "out of memory" not in result.err, result
