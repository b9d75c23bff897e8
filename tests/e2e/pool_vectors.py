"""Prints conformance/pools.json, from a second implementation of a pool's account. It keeps every
slot that there ever was and sums them anew, where joulebox keeps running totals."""

import json
import random

from evidence import content_id, jcs, signed

SEED = bytes(range(32))
MOST = 2**53 - 1
SLOTS = 64
OURS, OTHER, TERMS = (content_id(text) for text in (b"ours", b"another", b"terms"))


class RefusedError(Exception):
    pass


class Account:
    def __init__(self):
        self.at_us, self.own_uj, self.slots = 0, 0, []

    def idle_uj(self, slot):
        age_us = slot.get("until_us", self.at_us) - slot["since_us"]
        return slot["work_uj"] + max(1, -(-slot["power_uw"] * age_us // 10**6))

    def having(self, fate):
        return [slot for slot in self.slots if slot.get("fate") == fate]

    def pending(self, number):
        for slot in self.having(None):
            if slot["number"] == number:
                return slot
        raise RefusedError("is not pending")

    def end(self, number, fate):
        slot = self.pending(number)
        slot |= {"fate": fate, "until_us": self.at_us}
        return {"idle_uj": self.idle_uj(slot)}

    def advance(self, at_us):
        self.at_us = max(self.at_us, at_us)
        return {}

    def warm(self, power_uw):
        if not power_uw:
            raise RefusedError("power is zero")
        if len(self.having(None)) == SLOTS:
            raise RefusedError(f"at most {SLOTS} slots")
        number = len(self.slots) + 1
        self.slots.append(
            {"number": number, "since_us": self.at_us, "power_uw": power_uw, "work_uj": 0}
        )
        return {"slot": number}

    def work(self, slot, energy_uj):
        if slot:
            self.pending(slot)["work_uj"] += energy_uj
        else:
            self.own_uj += energy_uj
        return {}

    def claim(self, slot, environment):
        if environment != OURS:
            raise RefusedError("was warmed for the environment")
        return self.end(slot, "claimed")

    def evict(self, slot):
        return self.end(slot, "evicted")

    def sums(self):
        def total(slots):
            return sum(map(self.idle_uj, slots))

        return {
            "drawn_uj": total(self.slots) + self.own_uj,
            "claimed_uj": total(self.having("claimed")),
            "overhead_uj": total(self.having("evicted")) + self.own_uj,
            "pending_uj": total(self.having(None)),
        }

    def core(self):
        return self.sums() | {
            "profile": "sandbox.pool/1",
            "environment": OURS,
            "terms_id": TERMS,
            "at_us": self.at_us,
            "warmed": len(self.slots),
            "claims": len(self.having("claimed")),
            "evictions": len(self.having("evicted")),
            "slots": self.having(None),
        }

    def step(self, do, **given):
        before = json.dumps(vars(self))
        try:
            result = getattr(self, do)(**given)
            if self.sums()["drawn_uj"] > MOST:
                raise RefusedError("the account is full")
        except RefusedError as refusal:
            vars(self).update(json.loads(before))
            result = {"refused": str(refusal)}
        return {"do": do} | given | result | self.sums()


def history(name, *steps):
    account = Account()
    done = [account.step(**step) for step in steps]
    core = account.core()
    return {"name": name, "steps": done, "account": signed(core, SEED), "id": content_id(jcs(core))}


def at(at_us):
    return {"do": "advance", "at_us": at_us}


def warm(power_uw):
    return {"do": "warm", "power_uw": power_uw}


def work(slot, energy_uj):
    return {"do": "work", "slot": slot, "energy_uj": energy_uj}


def claim(slot, environment=OURS):
    return {"do": "claim", "slot": slot, "environment": environment}


def evict(slot):
    return {"do": "evict", "slot": slot}


def drawn_at_random():
    draw, now_us, warmed = random.Random(15).randrange, 0, 0
    for _ in range(60):
        now_us += draw(3 * 10**6)
        slot = max(0, warmed - draw(3))
        steps = [at(now_us), warm(1 + draw(10**6)), work(slot, draw(9999)), claim(slot)]
        step = [*steps, evict(slot)][draw(5)]
        warmed += step["do"] == "warm"
        yield step


def histories():
    return [
        history("a claim is charged", warm(250_000), work(1, 900), at(4 * 10**6), claim(1)),
        history("an eviction is overhead", at(7), warm(250_000), at(2 * 10**6 + 7), evict(1)),
        history("no time is still not zero", warm(1), warm(1), claim(1), evict(2)),
        history("another environment", warm(5000), at(10**6), claim(1, OTHER), claim(1)),
        history("a slot is used once", warm(5000), claim(1), claim(1), evict(1), work(1, 5)),
        history("a slot that draws nothing", warm(0), warm(1)),
        history("rounding is once a slot", warm(3), *map(at, range(10**5, 10**6, 10**5)), evict(1)),
        history("time does not go back", warm(1000), at(5 * 10**6), at(10**6), claim(1)),
        history("the pool's own work", work(0, 70), warm(1000), work(0, 5)),
        history("too many slots", *[warm(1)] * (SLOTS + 1), *map(evict, range(1, SLOTS))),
        history("a full account", warm(MOST), at(MOST), at(10**6), work(0, 1), warm(1), claim(1)),
        history("drawn at random", *drawn_at_random()),
    ]


def invalid():
    steps = [*[warm(1000)] * 4, at(10**6), claim(1), evict(2)]
    core = history("", *steps)["account"]["core"]
    first, second = core["slots"]
    rows = [
        ("only served runs", {"drawn_uj": 1000}, "drawn is not"),
        ("a microjoule too many", {"drawn_uj": 4001}, "drawn is not"),
        ("an eviction for nothing", {"overhead_uj": 0, "drawn_uj": 3000}, "drew nothing"),
        ("a claim for nothing", {"claimed_uj": 0, "drawn_uj": 3000}, "drew nothing"),
        ("nobody's claim", {"claims": 0, "evictions": 2}, "without a claim"),
        ("pending left out", {"pending_uj": 0, "drawn_uj": 2000}, "pending_uj is not"),
        ("a lost slot", {"warmed": 5}, "neither claimed"),
        ("a slot twice", {"slots": [first, first]}, "out of order"),
        ("a slot of the future", {"slots": [first, second | {"since_us": 10**7}]}, "out of order"),
        ("a slot without power", {"slots": [first, second | {"power_uw": 0}]}, "draws no power"),
        ("a negative figure", {"overhead_uj": -1}, "overhead_uj"),
        ("an unknown member", {"waived_uj": 1}, "unknown key"),
        ("another profile", {"profile": "sandbox.pool/2"}, "not an account"),
    ]
    return [
        {"name": name, "account": signed(core | change, SEED), "reason": reason}
        for name, change, reason in rows
    ]


def text():
    """A step on each line, since there are hundreds."""
    vectors = {
        "test_seed_hex": SEED.hex(),
        "environment": OURS,
        "terms_id": TERMS,
        "histories": histories(),
        "invalid": invalid(),
    }
    lines = {}
    for each in vectors["histories"]:
        names = [f"step {len(lines) + i}" for i in range(len(each["steps"]))]
        lines |= dict(zip(names, each["steps"], strict=True))
        each["steps"] = names
    written = json.dumps(vectors, indent=1)
    for name, step in lines.items():
        written = written.replace(f'"{name}"', json.dumps(step))
    return written + "\n"


if __name__ == "__main__":
    print(text(), end="")
