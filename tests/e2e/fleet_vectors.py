"""Prints conformance/fleets.json. The bundles are the fixture's, and all else is made here."""

import json

from evidence import signed
from fleets import entries, leaf, path, root, signer, written
from harness import REPOSITORY

KEYS = json.loads((REPOSITORY / "conformance/bundles.json").read_bytes())
SEED = bytes.fromhex(KEYS["test_seed_hex"])
ENTRIES = entries(REPOSITORY / "tests/fixtures/fleet-1/out")


def proof(number, held=ENTRIES, seed=SEED, **members):
    leaves = [leaf(entry) for entry in held]
    core = {"profile": "sandbox.fleet/1", "root": written(root(leaves)), "count": len(held)}
    core |= {"command": ["echo", "{}"], "nodes": sorted({*map(signer, held)})}
    record = signed(core | members, seed)
    siblings = [written(each) for each in path(number - 1, leaves)]
    head = {"format": "joulebox.fleet-proof/1", "fleet": record, "number": number}
    return head | held[number - 1] | {"path": siblings}


def vectors():
    good = proof(3)
    record, siblings = good["fleet"], good["path"]
    misnamed = [ENTRIES[0] | {"item": "zeta"}]
    valid = {
        "the only item": proof(1, ENTRIES[:1]),
        "the third of five": good,
        "the last of five, whose path is short": proof(5),
    }
    invalid = {
        "a foreign item": (good | {"item": "zeta"}, "root"),
        "another item's bundle": (good | {"bundle": ENTRIES[0]["bundle"]}, "root"),
        "another place": (good | {"number": 4}, "root"),
        "a path in the wrong order": (good | {"path": siblings[::-1]}, "root"),
        "a path that is too long": (good | {"path": [*siblings, siblings[0]]}, "root"),
        "a path in a smaller tree": (proof(3, ENTRIES[:4]) | {"fleet": record}, "root"),
        "a count changed after signing": (
            good | {"fleet": record | {"core": record["core"] | {"count": 6}}},
            "fleet: ",
        ),
        "a record by another key": (proof(3, seed=bytes(32)), "trust"),
        "a bundle by none of the nodes": (proof(3, nodes=[KEYS["host_id"]]), "fleet's nodes"),
        "a signed leaf whose bundle ran another item": (proof(1, misnamed), "command"),
    }
    return {
        "host_id": KEYS["host_id"],
        "valid": [{"name": name, "proof": each} for name, each in valid.items()],
        "invalid": [
            {"name": name, "reason": reason, "proof": each}
            for name, (each, reason) in invalid.items()
        ],
    }


if __name__ == "__main__":
    print(json.dumps(vectors(), indent=1))
