"""Every microjoule that a pool draws is claimed, overhead or pending (§15), whatever befalls it.
pools.py checks the sum and the signature of each account that is read here."""

import json
import os
import random
import resource
import shutil
import signal
import socket
import time

import pool_vectors
import pytest
from harness import REPOSITORY, wait_until
from pools import Pool, accounts

FIXTURE = REPOSITORY / "tests/fixtures/pool-1"


def test_the_vectors_are_those_of_the_second_implementation():
    assert (REPOSITORY / "conformance/pools.json").read_text() == pool_vectors.text()


def test_s15_a_waiting_slot_is_pending_and_an_evicted_one_is_overhead(box):
    assert accounts(box) == {}
    pool = Pool(box, slots=2)
    first = pool.full()
    assert all(slot["work_uj"] > 0 for slot in first["slots"])
    assert first["overhead_uj"] > 0
    later = wait_until(lambda: (now := pool.account)["pending_uj"] > first["pending_uj"] and now)
    assert "2 ready, 0 claimed, 0 evicted" in box.joulebox("pool", "status").ok().out
    pool.stop().ok()
    last = pool.account
    assert (last["evictions"], last["pending_uj"], last["claimed_uj"]) == (2, 0, 0)
    assert last["overhead_uj"] >= later["drawn_uj"]
    assert last == pool.account
    again = Pool(box).account
    assert again["warmed"] == 3 and again["overhead_uj"] > last["overhead_uj"]


def test_s15_a_run_that_is_refused_at_its_start_claims_nothing(user_box):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        pool = Pool(user_box, "--listen", taken.getsockname()[1])
        pool.run("true").expect(125)
    idle_uj = pool.run("true").ok().attestation["idle_uj"]
    account = pool.account
    assert (account["evictions"], account["claims"], account["claimed_uj"]) == (1, 1, idle_uj)


def test_s15_the_account_adds_up_after_a_kill_at_any_point(user_box):
    box, draw = user_box, random.Random(15)
    attested, unknown, before = [], 0, {"drawn_uj": 0}
    for _ in range(12):
        pool = Pool(box, slots=2)
        runs = [pool.popen("true") for _ in range(3)]
        time.sleep(draw.random() * 0.03)
        pool.server.kill()
        pool.server.finish()
        for result in (run.finish() for run in runs):
            if result.status == 0:
                attested.append(result.attestation["idle_uj"])
            else:
                unknown += "did not record the claim" in result.expect(125).err
        account = pool.account
        assert account["pending_uj"] == 0 and account["drawn_uj"] > before["drawn_uj"]
        assert len(attested) <= account["claims"] <= len(attested) + unknown
        assert account["claimed_uj"] >= sum(attested)
        assert account["claims"] > len(attested) or account["claimed_uj"] == sum(attested)
        before = account


def test_s15_a_claim_that_cannot_be_stored_is_not_served(user_box):
    pool = Pool(user_box)
    book = pool.folder / "account.jsonl"
    size = book.stat().st_size
    words = "prlimit", f"--pid={pool.server.pid}", f"--fsize={size + 9}:{resource.RLIM_INFINITY}"
    user_box.host(*words).ok()
    assert "did not record the claim" in pool.run("true").expect(125).err
    assert "account.jsonl" in pool.server.finish().expect(1).err
    assert (pool.account["claims"], pool.account["evictions"]) == (0, 1)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_s15_the_account_adds_up_after_the_disk_was_full(make_box):
    box = make_box(0)
    box.run("true").ok()
    script = """mkdir "$1/pools"; mount -t tmpfs -o size=64k,mode=700 none "$1/pools"
        "$0" pool serve --slots 1 2> ../said &
        until grep -qs . ../said; do sleep .01; done
        head -c 64k /dev/zero > "$1/pools/filler"
        while "$0" run --quiet --pool echo ran; do :; done
        wait $!; echo "status $?"; rm "$1/pools/filler"
        cp -a "$1/pools" ../kept; umount "$1/pools"; rmdir "$1/pools"; mv ../kept "$1"/pools"""
    result = box.host("unshare", "-m", "sh", "-c", script, box.binary, box.state).ok()
    assert result.out.endswith("status 1\n")
    assert "No space left" in (box.work.parent / "said").read_text()
    (account,) = accounts(box).values()
    assert (account["claims"], account["pending_uj"]) == (result.out.count("ran"), 0)
    assert Pool(box).account["overhead_uj"] > account["overhead_uj"] > 0


def test_a_stored_account_is_read_and_a_damaged_one_is_named(user_box):
    box = user_box
    box.run("true").ok()
    (stored,) = FIXTURE.iterdir()
    folder = shutil.copytree(stored, box.state / "pools" / stored.name)
    for private in folder, folder.parent:
        private.chmod(0o700)
    book = folder / "account.jsonl"
    *_, line, torn = book.read_text().split("\n")
    page = json.loads(line)
    assert torn and page["account"]["slots"]
    (account,) = accounts(box).values()
    waited_uj = sum(slot["power_uw"] * 10 for slot in page["account"]["slots"])
    assert (
        0 <= page["account"]["drawn_uj"] + page["warming_uj"] + waited_uj - account["drawn_uj"] <= 2
    )
    assert account["claimed_uj"] == page["account"]["claimed_uj"] > 0
    page["account"]["overhead_uj"] -= 1
    book.write_text(json.dumps(page) + "\n")
    other = Pool(box)
    result = box.joulebox("pool", "status").expect(1)
    assert f"{book}: drawn is not claimed + overhead + pending" in result.err
    assert other.id in result.out
    other.stop(signal.SIGINT).ok()
