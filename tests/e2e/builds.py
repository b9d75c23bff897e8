"""A second writer of build receipts and their provenance, from docs/build.md. It shares no code
with joulebox."""

import base64
import hashlib
import json
from datetime import datetime, timedelta

from evidence import content_id, jcs, receipt_of, unbase64, verify
from nacl.signing import SigningKey

PAYLOAD_TYPE = "application/vnd.in-toto+json"


def step_of(bundle, name=None):
    core, entrypoint = bundle["attestation"]["core"], bundle["unit"]["entrypoint"]
    workspace = entrypoint["inputs"][
        entrypoint.get("mounts", {}).get("/workspace", entrypoint["cwd"])
    ]
    image = {"program": core["image_id"], "argv": entrypoint["argv"], "workspace": workspace}
    return {
        **({"name": name} if name else {}),
        **receipt_of(bundle)["total"],
        **{member: core[member] for member in ("unit_id", "tier", "outcome")},
        "attestation_id": verify(bundle, core["host_id"]),
        "bundle": bundle,
        "image_id": content_id(jcs(image)),
        "wall_us": core["finished_at_us"] - core["started_at_us"],
        "workspace_id": workspace,
    }


def core_of(intent, steps, after, prev=None, **others):
    """`prev` is the core before it in the ledger."""
    chain = {"prev": prev["build_id"], "prev_receipt_id": content_id(jcs(prev))} if prev else {}
    failed = steps[-1]["outcome"]["kind"] != "Completed"
    return {
        "profile": "sandbox.build/1",
        "host_id": steps[0]["bundle"]["attestation"]["core"]["host_id"],
        "build_id": content_id((intent + "".join(step["image_id"] for step in steps)).encode()),
        "intent": intent,
        "outcome": "Stopped" if "stopped" in others else "Failed" if failed else "Completed",
        "planned_steps": len(steps),
        "steps": steps,
        "total": {name: sum(step[name] for step in steps) for name in ("estimated_uj", "wall_us")},
        "workspace": {"before": steps[0]["workspace_id"], **({"after": after} if after else {})},
        "number": prev["number"] + 1 if prev else 1,
        **chain,
        **others,
    }


def output_of(data):
    return {"id": content_id(data), "sha256_hex": hashlib.sha256(data).hexdigest()}


def statement_of(receipt):
    core = receipt["core"]
    bundles = [step["bundle"] for step in core["steps"]]

    def resource(name, algorithm, id, **digests):
        return {"name": name, "digest": {algorithm: unbase64(id[3:]).hex(), **digests}}

    def parameters(bundle):
        entrypoint = bundle["unit"]["entrypoint"]
        kept = {name: entrypoint[name] for name in ("argv", "env", "passed") if name in entrypoint}
        return kept | {"grantsId": bundle["attestation"]["core"]["grants_id"]}

    def time(bundle, member):
        since = timedelta(microseconds=bundle["attestation"]["core"][member])
        return (datetime(1970, 1, 1) + since).isoformat(timespec="microseconds") + "Z"

    outputs = [
        resource(path, "blake3", output["id"], sha256=output["sha256_hex"])
        for path, output in sorted(core.get("outputs", {}).items())
    ]
    programs = [
        resource(f"{name} of step {number}", "blake3", bundle["unit"][member])
        for number, bundle in enumerate(bundles, 1)
        for name, member in [("program", "image_id"), ("environment", "environment")]
        if member in bundle["unit"]
    ]
    before, after = (
        resource("/workspace", "jouleboxTree1", core["workspace"][when])
        for when in ("before", "after")
    )
    definition = {
        "buildType": "urn:joulebox:build:1",
        "externalParameters": {"intent": core["intent"], "steps": [*map(parameters, bundles)]},
        "resolvedDependencies": [before, *programs],
    }
    carried = base64.b64encode(jcs(receipt)).decode()
    details = {
        "builder": {"id": core["host_id"]},
        "metadata": {
            "invocationId": content_id(jcs(core)),
            "startedOn": time(bundles[0], "started_at_us"),
            "finishedOn": time(bundles[-1], "finished_at_us"),
        },
        "byproducts": [
            {"name": "sandbox.build/1", "mediaType": "application/json", "content": carried}
        ],
    }
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [*outputs, after],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {"buildDefinition": definition, "runDetails": details},
    }


def envelope_of(statement, seed, host_id):
    payload = jcs(statement)
    message = f"DSSEv1 {len(PAYLOAD_TYPE)} {PAYLOAD_TYPE} {len(payload)} ".encode() + payload
    signature = SigningKey(seed).sign(message).signature
    return {
        "payloadType": PAYLOAD_TYPE,
        "payload": base64.b64encode(payload).decode(),
        "signatures": [{"keyid": host_id, "sig": base64.b64encode(signature).decode()}],
    }


def command(box, steps, *options, folder=".", intent="Try it", **members):
    """Writes a build file, and gives the words that build it. A step may be just its script."""
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    text = json.dumps({"intent": intent, "steps": steps, **members})
    return [box.binary, "build", box.write(f"{folder}/build.json", text), "--json", *options]


def build(box, *args, **members):
    return box.host(*command(box, *args, **members))


def seed_of(box):
    return bytes.fromhex(json.loads((box.state / "key.json").read_text())["seed_hex"])
