"""A served pool, and its account as a second reader checks it."""

import hashlib
import signal

from evidence import content_id, jcs, public_key
from harness import read_line, wait_until
from kernel import descendants, state_of
from nacl.signing import VerifyKey

PATIENCE = 600  # for a guest that is built first, and a core that another run holds


def checked(entry, host_id):
    """The core of one entry of `pool status --json`."""
    sealed = entry["account"]
    core = sealed["core"]
    VerifyKey(public_key(host_id)).verify(jcs(core), bytes.fromhex(sealed["signature_hex"]))
    assert sealed["content_sha256_hex"] == hashlib.sha256(jcs(core)).hexdigest()
    assert core["profile"] == "sandbox.pool/1"
    assert core["terms_id"] == content_id(jcs(entry["terms"]))
    assert core["environment"] == entry["terms"].get("environment", core["terms_id"])
    assert core["pending_uj"] == sum(
        slot["work_uj"] + max(1, -(-slot["power_uw"] * (core["at_us"] - slot["since_us"]) // 10**6))
        for slot in core["slots"]
    )
    assert core["drawn_uj"] == core["claimed_uj"] + core["overhead_uj"] + core["pending_uj"]
    assert core["warmed"] == core["claims"] + core["evictions"] + len(core["slots"])
    return core


def accounts(box):
    entries = box.joulebox("pool", "status", "--json").ok().json["pools"]
    host_id = entries and box.joulebox("key", "show").ok().out.strip()
    return {core["terms_id"]: core for core in (checked(entry, host_id) for entry in entries)}


class Pool:
    def __init__(self, box, *options, slots=1, program=(), **keywords):
        self.box, self.options, self.slots = box, options, slots
        words = "pool", "serve", "--slots", slots, *options, *program
        self.server = box.spawn(box.binary, *words, **keywords)
        while "waiting up to" in (said := read_line(self.server.stderr.fileno(), PATIENCE)):
            pass
        assert "serving the pool" in said, said
        self.id = said.split()[4].rstrip(",")
        self.folder = box.state / "pools" / self.id.removeprefix("b3:")

    @property
    def account(self):
        return accounts(self.box)[self.id]

    def full(self):
        """Waits for that, and gives the account."""

        def look():
            account = self.account
            return len(account["slots"]) == self.slots and account

        return wait_until(look, PATIENCE)

    def popen(self, *args, **keywords):
        return self.box.popen("--pool", *self.options, *args, **keywords)

    def run(self, *args, **keywords):
        return self.box.run("--pool", *self.options, *args, **keywords)

    def sh(self, script, *options, **keywords):
        return self.run(*options, "--", "sh", "-c", script, **keywords)

    def stop(self, number=signal.SIGTERM):
        """Sees to it that no process of an idle pool is left."""
        others = descendants(self.server.pid)
        self.server.send_signal(number)
        result = self.server.finish()
        wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in others))
        return result
