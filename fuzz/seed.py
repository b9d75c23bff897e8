"""Writes each fuzzer's first inputs, most made from conformance/, into FOLDER/NAME/."""

import base64
import contextlib
import itertools
import json
import re
import ssl
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CONFORMANCE = Path(__file__).resolve().parent.parent / "conformance"


def vectors(name: str, *groups: str) -> list[Any]:
    document = json.loads((CONFORMANCE / name).read_bytes())
    return [vector for group in groups for vector in document[group]]


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings(child)


def conversations() -> set[bytes]:
    """In the form that exchange.c reads."""
    host = b" HTTP/1.1\r\nHost: api.example\r\n"
    chunked = b"Transfer-Encoding: chunked\r\n\r\n"
    upgrade = b"Upgrade: websocket\r\nConnection: upgrade\r\n\r\n"
    requests = [
        b"GET https://api.example:443/?a"
        + host
        + b"Authorization: x\r\n\r\nHEAD /"
        + host
        + b"\r\n",
        b"PUT /" + host + b"Expect: 100-continue\r\nContent-Length: 4\r\n\r\nbo\xff\x00dy",
        b"POST /" + host + chunked + b"2;a=b\r\nhi\r\n0\r\nAuthorization: x\r\n\r\n",
        b"GET /" + host + upgrade,
    ]
    responses = [
        b"HTTP/1.1 100 \r\n\r\nHTTP/1.1 200 \xfd\xfe\r\nContent-Length: 12\r\n\r\n\xfd\xff\x01\xfe",
        b"HTTP/1.1 200 OK\r\n" + chunked + b"c\r\n\xfd\xfe\r\n\xff\x050\r\nA: \xfd\xfe\r\n\r\n",
        b"HTTP/1.0 200 OK\r\nA: \xfd\xfe\r\n\r\n\xfd\xff\x01\xfe\xff\x03",
        b"HTTP/1.1 101 \r\n" + upgrade + b"\x01\x06\xfd\x89\x0c\xfd\xfe\x80\x06\xfe",
    ]
    return {
        (b"\xff\x00" + ask + b"\xff\x01" + answer) * 2 for ask in requests for answer in responses
    }


def client_hello(name: str | None) -> bytes:
    outgoing = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()


def static_program(kind: int) -> bytes:
    """An ELF file with a segment of code and one of data."""
    base = 0x400000
    header = struct.pack("<HHIQQQIHHH6x", kind, 62, 1, base, 64, 0, 0, 64, 56, 2)
    code = struct.pack("<II6Q", 1, 5, 0, base, 0, 176, 176, 4096)
    data = struct.pack("<II6Q", 1, 6, 8, base + 4104, 0, 8, 9000, 4096)
    return b"\x7fELF\2\1\1".ljust(16, b"\0") + header + code + data


def hardware_evidence() -> set[bytes]:
    """In the form that tee.c reads."""
    folder = CONFORMANCE.parent / "tests/fixtures/tee-1"
    names = ["sev-snp", "tdx", "nvidia-gpu", "arm-cca", "jwks.json", "jwks.json", "tcb_info.json"]
    names += ["qe_identity.json", "tcb_signing_chain.pem", "pck_crl.der", "amd_chain.pem"]
    files = [(folder / name).read_bytes() for name in names]
    quote = files[1].decode("latin-1")
    pck = base64.b64decode(quote.split("CERTIFICATE-----")[1].partition("-")[0])
    alone = [
        b"tcb-info-issuer-chain: " + files[8].replace(b"\n", b"%0A"),
        files[9].hex().encode(),
        pck.partition(bytes.fromhex("2a864886f84d010d01"))[2][4:],
        b"2026-03-01T12:00:00.5+01:00",
        b"\1" + bytes(160),
    ]
    return {
        bytes([choice | lenient]) + file
        for choice, file in enumerate(files)
        for lenient in (0, 0x80)
    } | {bytes([len(files)]) + file for file in alone}


def file_requests() -> set[bytes]:
    """Each looks up /a (node 2), its file (3) and /own (4), opens the first two, and goes on."""

    def request(opcode: int, node: int, fixed: bytes = b"", names: bytes = b"") -> bytes:
        return bytes([opcode, node, len(fixed + names)]) + fixed + names

    def words(*numbers: int) -> bytes:
        return b"".join(number.to_bytes(8, "little") for number in numbers)

    start = b"\1" + request(1, 1, b"a\0") + request(1, 2, b"file\0") + request(1, 1, b"own\0")
    start += request(14, 3, words(2)) + request(27, 2, words(0))
    file, folder = 64, 66  # the handles: see vm_files.c
    steps = [
        request(26, 0, words(37 << 32 | 7, 0)) + request(17, 1) + request(34, 3, words(4)),
        request(16, 3, words(file, 0, 2, 0, 0), b"hi") + request(15, 3, words(file, 0, 9, 0, 0)),
        request(44, 2, words(folder, 0, 400, 0, 0)) + request(29, 2, words(folder)),
        request(13, 4, words(3), b"b\0") + request(4, 3, words(0x3F, *[0] * 10)),
        request(45, 1, words(2, 2), b"a\0file\0") + request(12, 1, words(4), b"a\0b\0"),
        request(6, 2, b"l\0/own/secret\0") + request(5, 5) + request(35, 2, words(2, 0), b"l\0"),
        request(9, 2, words(0o700), b"d\0") + request(8, 5, words(0o10600, 0), b"p\0"),
        request(10, 2, b"file\0") + request(11, 1, b"a\0") + request(3, 2, words(0, 0)),
        request(18, 3, words(file)) + request(42, 0, words(2, 2, 1, 3, 1)),
        request(20, 3, words(file, 1)) + request(23, 3, words(9)) + request(2, 4, words(1)),
        request(21, 3, words(1), b"user.a\0b") + request(22, 3, words(9), b"user.a\0"),
        request(51, 2, words(2, 0)) + request(47, 3, words(file, 0, 3, file, 9, 2, 0)),
        request(14, 3, words(3)),  # open neither to read nor to write
        request(43, 3, words(file, 0, 9, 0)) + request(46, 3, words(file, 0, 3)),
    ]

    def kept(node: int, parent: int, mode: int, name: bytes, *handles: int) -> bytes:
        copied = b"" if parent or node == 1 else b"bytes"
        fixed = (node, parent, mode, len(name), len(handles), bool(copied), 1, node, len(copied))
        opened = b"".join(struct.pack("<3I", handle, 2, 1) for handle in handles)
        return struct.pack("<6I3Q32x", *fixed) + name + opened + copied

    table = kept(1, 0, 0o40755, b"") + kept(2, 1, 0o40700, b"a", folder)
    table += kept(3, 2, 0o100600, b"file", file) + kept(4, 1, 0o40700, b"own")
    table += kept(7, 0, 0o100600, b"", 63, 70) + kept(8, 2, 0o140600, b"socket")
    table += kept(9, 4, 0o100600, b"secret") + bytes(80)
    woken = b"\2" + len(table).to_bytes(2, "little") + table
    raw = b"\0" + words(1 << 32 | 42, 1, 1, 0, 0) + b"a\0"
    return {first + step for first in (start, woken) for step in steps} | {raw}


def witnessed(unit: Any) -> set[bytes]:
    """A descriptor, an order of one place that has it, and a table of one certificate."""
    inputs = dict.fromkeys(["-", "/a", "hex:2fff"], unit["image_id"])
    start = {"argv": [], "cwd": "/", "env": {}, "passed": ["TERM"], "inputs": inputs}
    descriptor = json.dumps(unit | {"entrypoint": start | {"mounts": {"/m": {"hex": "2fff"}}}})
    head = b"".join(n.to_bytes(4, "little") for n in (1, 0, 0, 0, 1, 0, 0, 0, 1)) + bytes(64 + 20)
    texts = [json.dumps(unit["grants"]), descriptor, "/p", "/", "TERM=dumb", "/", "", ""]
    table = bytes.fromhex("63da758de6644564adc5f4b93be8accd3000000001000000") + bytes(25)
    return {descriptor.encode(), head + "\0".join(texts).encode(), table}


def testimony_requests(bundle: Any) -> set[bytes]:
    """Each kind of outcome, with the payload of the bundle's receipt."""
    signed = base64.urlsafe_b64decode(bundle["receipt"] + "==")[:-66]
    payload = next(
        signed[at:]
        for at in range(3, len(signed))
        if signed[at - 3 : at] == struct.pack(">BH", 0x59, len(signed) - at)
    )
    challenge = bytes.fromhex(bundle["attestation"]["core"]["tee"]["challenge_hex"])
    return {
        struct.pack("<4I32s", kind, 0, breach, 1, challenge) + payload
        for kind in range(5)
        for breach in (0, 1)
    }


def answers(bundle: Any) -> set[bytes]:
    """In the form that answers.c reads."""
    denial = dict.fromkeys(["resource", "target", "allow_with", "value", "id"], "a")
    refused = {"notes": ["a"], "hints": ["b"]}
    report = {"outcome": bundle["attestation"]["core"]["outcome"], "bundle": {"a": 1}}
    sealed = refused | {"basis": "estimated", "denials": [denial], "report": report}
    event = b'q{"QMP": {}}\r\n{"event": "STOP", "data": "' + b"a" * 1024 + b'"}\r\n'
    return {
        head + json.dumps(body).encode()
        for head in (b"j", b"h" + bytes(1088))
        for body in (refused, sealed)
    } | {event + b'{"return": {"status": "completed"}}\r\n', event + b'{"error": {}}\r\n'}


def kv_replies() -> set[bytes]:
    """In the form that wasm_kv.c reads."""
    body = b'{"keys":["a","b/c"]}'
    return {
        bytes([call, size]) + b"HTTP/1.1 %d OK\r\n" % status + rest
        for call, size, status in itertools.product((0, 1), (3, 64), (200, 404))
        for rest in (
            b"Content-Length: 20\r\n\r\n" + body,
            b"Transfer-Encoding: chunked\r\n\r\n14\r\n" + body + b"\r\n0\r\n\r\n",
        )
    }


def vector_files() -> set[bytes]:
    """In the form that vectors.c reads: a file's settings, and the shortest vector of one list."""
    found = set()
    for path in CONFORMANCE.glob("*.json"):
        members = json.loads(path.read_bytes()).items()
        settings = {k: v for k, v in members if isinstance(v, str) or k == "host_ids"}
        for key, value in members:
            if key not in settings:
                one = [min(value, key=lambda v: len(str(v)))] if isinstance(value, list) else value
                found.add(f"{path.name}\n{json.dumps(settings | {key: one})}".encode())
    return found


def run_records() -> set[bytes]:
    """Each as it is, and as the cores that run_record.c links and signs."""
    records = [each["record"] for each in vectors("durable.json", "valid")]
    cores = [[json.loads(line)["core"] for line in each.splitlines()] for each in records]
    mounting = [cores[0][0] | {"unit": cores[0][0]["unit"] | {"mounts": {"/m": "/a"}}}]
    cores.append(mounting)
    return {
        text.encode() for text in records + ["\n".join(map(json.dumps, each)) for each in cores]
    }


def archives() -> set[bytes]:
    """In the form that archive.c reads: no bytes, a text, a folder of both, and one of that."""

    def folder(*entries: tuple[int, int]) -> bytes:
        return b"\x11\0\0\0\0\0\0\0joulebox.folder/1" + b"".join(
            struct.pack("<QB4QB31x", 1, 97 + at, kind, 0o644, 0, 0, named)
            for at, (kind, named) in enumerate(entries)
        )

    objects = [b"", b"text", folder((1, 1), (3, 1), (4, 0)), folder((2, 2), (2, 2), (1, 2))]
    return {bytes(5) + b"".join(bytes([len(each)]) + each for each in objects[:n]) for n in (3, 4)}


def state_files() -> set[bytes]:
    """In the form that state.c reads."""
    names = ["store-1/key.json", "store-1/trusted.json", "store-1/sequence.json"]
    names += ["secret-1/example.secret", "store-1/runs.jsonl"]
    names += ["builds-1/builds.jsonl", "builds-1/builds-head.json"]
    names += ["durable-1/work/setting.json"]
    files = [(CONFORMANCE.parent / "tests/fixtures" / name).read_bytes() for name in names]
    files[4:6] = [lines.splitlines(keepends=True)[0] for lines in files[4:6]]
    return {bytes([choice]) + file for choice, file in enumerate(files)}


def command_lines() -> set[bytes]:
    lines = [
        "--memory=1.5GiB --cpu-time 1h30m --timeout 250ms --energy 0.1Wh --max-processes max true",
        "--rw . --read /usr/**/*.h --deny ~/.ssh --deny-write src --mount /tmp:/m --cwd / -- ls",
        "--net *.example:443 --net [::1]:80 --listen 8080 --credential a --env A=b --tier S3 a",
        "--display 800x600 --browser https://a.example --kv a --no-exec --challenge " + "00" * 32,
    ]
    return {line.replace(" ", "\n").encode() for line in lines} | {
        "\n".join(pair).encode() for line in lines for pair in itertools.pairwise(line.split())
    }


def browser_messages() -> set[bytes]:
    url = "https://a.example/"
    events = {
        "Page.frameStartedLoading": {"frameId": "top"},
        "Page.frameNavigated": {"frame": {"unreachableUrl": url}},
        "Log.entryAdded": {"entry": {"source": "network", "url": url, "text": "a"}},
        "Page.javascriptDialogOpening": {"message": "\x1b[2J"},
        "Page.windowOpen": {"url": url},
    }
    return {
        json.dumps({"method": method, "params": params}).encode() + b'\0{"id":1,"result":{}}\0'
        for method, params in events.items()
    }


def running_marks() -> set[bytes]:
    record = CONFORMANCE.parent / "tests/fixtures/durable-1/work/record.jsonl"
    core = json.loads(record.read_bytes().splitlines()[1])["core"]
    return {(core["prev"] + rest).encode() for rest in ("", json.dumps(core["bundle"]))}


def host_files() -> set[bytes]:
    vm = {"kernel": "/k", "modules": "/m", "accelerator": "emulation"}
    members = {"vm": vm | {"device_modules": ["a"], "device_nodes": ["/dev/a"]}}
    return {
        *(
            (CONFORMANCE.parent / f"tests/fixtures/{name}-1/{name}.json").read_bytes()
            for name in ("host", "calibration")
        ),
        json.dumps({"format": "joulebox.host/1"} | members).encode(),
        b"cpu  1 2 3 4 5 6 7\n",
        b"joulebox.sensor/1\n7\n7\n1\ncounter\ndram\n",
        b"\1\0\0\0\0\0\0\0\2",
    }


def guest_calls() -> set[bytes]:
    """In the form that unikernel_calls.c reads: each call, and some that need a history."""

    def call(number: int, *words: int) -> bytes:
        padded = [*words, 0, 0, 0, 0, 0, 0][:6]
        return struct.pack("<HB" + "BQ" * 6, number, 128, *(n for w in padded for n in (7, w)))

    home, page = 4 << 20, 4096
    action = [home, 0x04000004, home, 0]  # with a restorer
    stores = b"".join(struct.pack("<HBQ", 0xF000 + at, 7, word) for at, word in enumerate(action))
    handled = stores + call(13, 10, home, 0, 8) + bytes(2)
    return {
        struct.pack("<HB", number, 128) + first + b"\3\1\0\x08" * 3
        for number in range(440)
        for first in (b"\2\0", b"\3\0")
    } | {
        *(handled + call(0xE000 + number) + call(15) for number in range(8)),
        call(9, 0, 2 * page, 3, 0x22) + call(25, home, page, 16 * page, 1),
        call(25, home + 7 * page, page, 2 * page) + call(10, home, page, 1) + call(11, home, page),
        call(23, 8, home, home + 8, 0, home + 16),
    }


def wasi_calls() -> set[bytes]:
    """In the form that wasi.c reads: a path is opened, and then each call is made on it."""
    table = (CONFORMANCE.parent / "src/engine/wasm/calls.c").read_text()
    calls = re.findall(r'{ WASI, "(\w+)", "(\w*):', table)
    path_open = [name for name, _ in calls].index("path_open")
    found = set()
    for path in b"file", b".", b"up/b/new", b"b/../a/out":
        image = struct.pack("<II", 8, len(path)) + path.ljust(56, b"\0")
        start = bytes([len(image)]) + image
        start += bytes(
            [path_open, 0, 1, 8, len(path), path != b".", 0x42 * (path != b"."), 0, 0, 99]
        )
        for number, (name, kinds) in enumerate(calls):
            words = [0, 8, len(path)] * 3 if name.startswith("path_") else [3, 0, 1, 80, 80, 80]
            found.add(start + bytes([number, *words[: len(kinds)]]))
    return found


def seeds() -> dict[str, set[bytes]]:
    files = [vector["file"] for vector in vectors("grants.json", "accepted", "refused")]
    bundles = [vector["bundle"] for vector in vectors("bundles.json", "valid", "invalid")]
    stored = CONFORMANCE.parent / "tests/fixtures/confidential-1"
    confidential, sovereign = (json.loads((stored / f"s{n}.json").read_bytes()) for n in (6, 7))
    bundles += [confidential, sovereign]
    core = sovereign["attestation"]["core"]
    certified = {"core": core | {"tee": core["tee"] | {"certs_hex": ["00"]}}}
    bundles.append(sovereign | {"attestation": sovereign["attestation"] | certified})
    request = {"format": "joulebox.anchor-request/1", "challenge_hex": "00" * 32}
    fleet = CONFORMANCE.parent / "tests/fixtures/fleet-1"
    builds = vectors("builds.json", "ledger")
    full_grants = [bundle["unit"]["grants"] for bundle in bundles]
    grants = [json.dumps(file, indent=1) for file in files + full_grants]
    envelopes = [bundle[part] for bundle in bundles for part in ("receipt", "eat")]
    return {
        "anchor": {
            json.dumps(request | {"host_id": core["host_id"]}).encode(),
            json.dumps({"probe_hex": "00" * 32}).encode(),
            json.dumps(core["locality_evidence"][0]).encode(),
            json.dumps(core["locality_evidence"][0]["core"]).encode(),
            bytes.fromhex(core["tee"]["report_hex"]),
            b"-33.8688,151.2093",
        },
        "answers": answers(confidential),
        "vectors": vector_files(),
        "wasm_kv": kv_replies(),
        "archive": archives(),
        "run_record": run_records(),
        "build": {(CONFORMANCE.parent / "examples/build/build.json").read_bytes()}
        | {json.dumps(each["receipt"]["core"]).encode() for each in builds}
        | {json.dumps(each["provenance"]).encode() for each in builds if "provenance" in each},
        "bundle": {json.dumps(bundle).encode() for bundle in bundles},
        "cbor": {base64.urlsafe_b64decode(text + "==") for text in envelopes},
        "devices": {(CONFORMANCE.parent / "tests/fixtures/host-1/devices.json").read_bytes()},
        "fleet": {
            json.dumps(json.loads((fleet / "proof.json").read_bytes())).encode(),
            *(fleet / "out/items.jsonl").read_bytes().splitlines(),
        },
        "running": running_marks(),
        "slurm": {b"COMPLETED\nTIMEOUT\n\nOUT_OF_MEMORY\n", b"FAILED\nRUNNING"},
        "wasi": wasi_calls(),
        "pointer": {b'/a~1b/0/~0\n{"a/b": [{"~": "c"}, 1], "": null}'},
        "printed": {"a\r\n\x1b[2J\u202e€\n".encode() * n for n in (1, 600)}
        | {b"\xff\0\nKernel panic - not syncing\r\nlast\n"},
        "fleet_list": {b"\xef\xbb\xbfa b\r\n\n \n-n \na line that is rather long\nlast", b"12 {}"},
        "dns": {b"id\1\0\0\1\0\0\0\0\0\0\3api\7example\0\0\1\0\1"},
        "reply": {
            ask + b"\0HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Type: a/b\r\n" + rest
            for ask in (
                b"GET /v1/models HTTP/1.0\r\n\r\n",
                b'{"top_p": 1e-1, "messages": [{"content": [{"image_url": {"url": "data:,"}}]}]}',
            )
            for rest in (b"\r\nhi", b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n")
        },
        "devtools": browser_messages(),
        "encoding": {
            b"00ff",
            b"-_8",
            b"+/8=\n",
            b"6MkhaXgBZDvotDkL5257faiztiGiC2QtKLGpbnnEGta2doK",
        },
        "executable": {
            Path("/bin/true").read_bytes()[:1024],
            static_program(3),
            b"#! /usr/bin/env -S sh -e\r\n",
        },
        "options": command_lines(),
        "state": state_files(),
        "tables": {b"36 35 98:0 /a\\040b /c rw master:1 - ext4 /dev/root rw", b"Tgid:\t7\n"}
        | {b"0,2\n1-1\n0,2\n\n", b"\2\0".ljust(16, b"\1"), b"\n\0".ljust(28, b"\1")}
        | {
            b"  sl  local_address\n   0: %s:0050 0:0 0A 0:0 00:0 0  1000  0 4711 1 0\n" % address
            for address in (b"0100007F", b"0" * 8, b"0" * 32)
        },
        "tool_run": {json.dumps({"argv": ["a"], "grants": file}).encode() for file in files}
        | {
            b'{"language":"python","code":"1","stdin":{"base64":"AA=="},"files":{"a/b":"c"}}',
            b'{"wasm_base64":"AGFzbQEAAAA=","challenge":"' + b"00" * 32 + b'"}',
        },
        "vm_report": {
            struct.pack("<II", kind, len(body)) + body
            for kind in range(10, 20)
            for body in (b"/a\0\0--allow-exec\0a\0", bytes(12) + b"/a", bytes(8) + b"/a")
        },
        "tee": hardware_evidence(),
        "talk": {
            b"\x07GET /?prefix=a%2F&after=a+b&limit=2 HTTP/1.1\r\n\r\nHEAD /a HTTP/1.0\r\n\r\n",
            b"\xffPUT /a%20b HTTP/1.1\r\nIf-None-Match: *\r\nExpect: 100-continue\r\n"
            b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
            b'\x01DELETE /a HTTP/1.1\r\nIf-Match: "b3:' + b"A" * 43 + b'"\r\n\r\n',
        },
        "parked": {(CONFORMANCE.parent / "tests/fixtures/memory-1/memory").read_bytes()},
        "vm_files": file_requests(),
        "witness": witnessed(confidential["unit"]) | testimony_requests(confidential),
        "vm_net": {
            b"\1\0\0\0\x14\0\0\0" + bytes(16) + wish + b"\3\0\0\0\2\0\0\0hi"
            b"\4\0\0\0\4\0\0\0\0\x40\0\0\5\0\0\0\0\0\0\0\7\0\0\0\2\0\0\0id" + last
            for wish in (b"\1\0\0\0", b"\x0b\0\1\0")
            for last in (b"\6\0\0\0\4\0\0\0\0\0\0\0", b"\x0b\0\0\0\0\0\0\0")
        },
        "wasm": {
            preamble + b"\0asm\1\0\0\0\n\x0e\1\x0c\1\1\x7f\x41\0\xfd\0\4\0\x1a\1\x0b"
            for preamble in (b"", b"\0asm\r\0\1\0\1\x18")
        },
        "hello": {client_hello(name) for name in ("api.example", None)},
        "host": host_files(),
        "journal": {bytes.fromhex(each["hex"]) for each in vectors("journals.json", "valid")},
        "manifest": {
            each["file"].encode() for each in vectors("manifests.json", "accepted", "refused")
        },
        "pool": {
            path.read_bytes() for path in CONFORMANCE.parent.glob("tests/fixtures/pool-1/*/*")
        },
        "oci": {
            json.dumps(document).encode()
            for blob in [{"digest": "sha256:" + "0" * 64, "size": 1, "mediaType": "a.tar+gzip"}]
            for document in (
                {"manifests": [blob | {"platform": {"os": "linux", "architecture": "amd64"}}]},
                {"config": blob, "layers": [blob], "os": "linux", "architecture": "amd64"}
                | {"rootfs": {"type": "layers", "diff_ids": [blob["digest"]]}},
                {"config": {"Env": ["A=b"], "Labels": {"devcontainer.metadata": '[{"id":"a:1"}]'}}},
            )
        }
        | {b"oci:a/b:1@sha256:" + b"0" * 64, b"[::1]:5000/a:1"},
        "mcp": {
            b'{"jsonrpc":"2.0","id":"a","method":"initialize","params":{"protocolVersion":"x"}}\n'
            b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1.5e1}}\n'
            b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run","arguments":'
            b'{"grants":' + json.dumps(bundle["unit"]["grants"]).encode() + b"}}}"
            for bundle in bundles
        }
        | {
            b'{"jsonrpc":"2.0","method":"server/discover","params":{"_meta":{"x":"\\ud800",'
            b'"io.modelcontextprotocol/protocolVersion":"2026-07-28",'
            b'"io.modelcontextprotocol/clientCapabilities":{}}},"id":2}'
        },
        "unikernel_image": {static_program(kind) for kind in (2, 3)},
        "unikernel_calls": guest_calls(),
        "proxy": {b"http://a:%40@[::1]:80/", b".example, 10.0.0.0/8", b"HTTP/1.1 200 OK\r\n\r\n"},
        "exchange": conversations(),
        "storage": {b"**/*.t?t\n**/[!a-c]*/b\na/b\nd/c.txt", b"a*[\\]x-z]?\nb\naby.\nc"},
        "grants": {text.encode() for text in grants},
        "json": {text.encode(code) for text in grants for code in ("utf-8", "utf-16")}
        | {json.dumps(bundle["unit"]["entrypoint"]).encode() for bundle in bundles},
        "names": {text.encode() for text in strings(files + bundles) if text not in envelopes},
        "held": {
            file.read_bytes() for file in CONFORMANCE.parent.glob("tests/fixtures/held*/*.json")
        }
        | {b"# SoftHSM\ndirectories.tokendir = /tokens/\n"},
        "guest": {
            b"kernel/fs/fuse/fuse.ko\nkernel/virtio-mmio.ko.xz: kernel/virtio.ko.xz\n",
            bytes(0x202) + b"HdrS" + bytes(0x46) + struct.pack("<I", 8) + bytes(8),
            struct.pack("<4s36xQ12xHH", b"\x7fELF", 64, 1, 0)
            + struct.pack("<II16xQQ24x", 0, 1, 128, 21)
            + b".modinfo\0depends=a,b\0",
        },
        "pem": {
            f"-----BEGIN {start}-----\nAAAA\n-----END {end}-----\n".encode() * 2
            for start in ("CERTIFICATE", "PRIVATE KEY")
            for end in ("CERTIFICATE", "PRIVATE KEY")
        },
    }


def main(folder: Path) -> None:
    for name, inputs in seeds().items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(sorted(inputs)):
            (folder / name / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
