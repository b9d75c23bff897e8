"""The cache of ids behind the exec rules, and the bounds on hashing."""

import mmap
import os
import random
import time

import pytest
from evidence import unbase64
from programs import id_of, install, rules

SLOT_BYTES = 64
SETTLED = 0.15  # a file is cached once its change time is this old


@pytest.fixture
def box(make_box, uid, probe):
    box = install(make_box(uid), probe)
    box.host("true")  # gives the files to the user, which changes them
    return box


def same_size(box):
    """The bytes of both programs, which the files are padded to."""
    paths = [box.work / "bin" / word for word in ["good", "bad"]]
    size = max(path.stat().st_size for path in paths)
    for path in paths:
        os.truncate(path, size)
    return [path.read_bytes() for path in paths]


def cached_ids(box):
    table = (box.state / "hashes-1").read_bytes()
    return {table[at : at + 32] for at in range(0, len(table), SLOT_BYTES)}


def is_cached(box, path):
    return unbase64(id_of(path)[3:]) in cached_ids(box)


def cached_victim(box):
    """bin/victim, with the bytes of bin/good, once the cache knows it."""
    victim = box.write("bin/victim", (box.work / "bin/good").read_bytes(), 0o755)
    box.host("true")
    time.sleep(SETTLED)
    assert box.sh("victim", *rules(box, "hashes")).ok().out == "good\n"
    if not is_cached(box, victim):
        pytest.skip("ids are not kept for this file system")
    return victim


def test_s5_5_a_change_that_keeps_size_and_mtime_is_seen_by_the_next_run(box):
    _, bad = same_size(box)
    victim = cached_victim(box)
    before = victim.stat()
    with victim.open("r+b") as file:
        file.write(bad)
    os.utime(victim, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert box.sh("victim", *rules(box, "hashes")).expect(126).out == ""
    grants = box.joulebox("plan", "--json", "--deny-exec", victim).ok().json["grants"]
    assert grants["process"]["deny_hashes"] == [id_of(victim)]


REWRITE = """
import mmap, os, subprocess, sys, time
good, bad = (open(f"bin/{{word}}", "rb").read() for word in ["good", "bad"])
def run():
    try:
        subprocess.run([path])
    except OSError as error:
        print(error.errno, flush=True)
def mapped():
    with open(path, "r+b") as file:
        pages = mmap.mmap(file.fileno(), 0)
    assert pages[:]
    return pages
for path in ["/tmp/victim", "out/victim"]:
    with open(path, "wb") as file:
        file.write(good)
    os.chmod(path, 0o755)
    {}
    run()
"""

REWRITES = {
    "at once": ("run(); open(path, 'r+b', 0).write(bad)", "good"),
    "by a new mapping": (f"time.sleep({SETTLED}); run(); mapped()[:] = bad", "good"),
    "by an old mapping": (
        f"m = mapped(); m[:] = good; time.sleep({SETTLED}); run(); m[:] = bad; m.close()",
        "26",
    ),
}


@pytest.mark.users_in_turn
@pytest.mark.parametrize("way", REWRITES)
def test_s5_5_a_change_during_the_run_is_seen(box, way):
    same_size(box)
    (box.work / "out").mkdir()
    steps, first = REWRITES[way]
    result = box.python(REWRITE.format(steps), *rules(box, "hashes"), "--rw", "out").ok()
    assert result.out.split() == [first, "13"] * 2


def test_s5_5_a_file_that_somebody_has_mapped_for_writing_is_not_kept(box):
    victim = box.write("bin/victim", (box.work / "bin/bad").read_bytes() + b"\0", 0o755)
    box.host("true")
    with victim.open("r+b") as file:
        pages = mmap.mmap(file.fileno(), 0)
    time.sleep(SETTLED)
    with pages:
        box.sh("victim", *rules(box, "hashes")).expect(126)
    assert not is_cached(box, victim)


@pytest.mark.users_in_turn
@pytest.mark.parametrize("damage", ["noise", "cut", "wrong id", "folder", "removed"])
def test_a_damaged_cache_changes_no_verdict(box, damage):
    victim = cached_victim(box)
    cache = box.state / "hashes-1"
    table = cache.read_bytes()
    good, bad = (unbase64(id_of(path)[3:]) for path in [victim, box.work / "bin/bad"])
    cache.unlink()
    if damage == "folder":
        cache.mkdir()
    elif damage != "removed":
        noise = random.Random(0).randbytes(len(table))
        texts = {"noise": noise, "cut": table[:-20], "wrong id": table.replace(good, bad)}
        box.write(cache, texts[damage], 0o600)
    for kind in ["deny", "hashes"]:
        assert box.sh("bad; victim", *rules(box, kind)).ok().out == "good\n"


def test_fifty_runs_share_one_small_cache(user_box, probe):
    box = install(user_box, probe)
    runs = [box.popen(*rules(box, "hashes"), "sh", "-c", "bad; good") for _ in range(50)]
    assert {run.finish().ok().out for run in runs} == {"good\n"}
    assert (box.state / "hashes-1").stat().st_size <= 512 * 1024


SPARSE = "printf '#!/bin/sh\\nexit' > /tmp/big; chmod +x /tmp/big; truncate -s {} /tmp/big; "


@pytest.mark.users_in_turn
@pytest.mark.parametrize(
    ("limit", "breach"), [("--cpu-time", "cpu_time_ms"), ("--timeout", "wall_time_ms")]
)
def test_s5_1_hashing_is_charged_to_the_unit_and_does_not_delay_its_limits(box, limit, breach):
    options = [*rules(box, "deny"), limit, "300ms"]
    result = box.sh(SPARSE.format("8G") + "/tmp/big", *options).expect(124)
    assert result.outcome["breach"] == breach
    assert result.report["usage"]["cpu_us"] < 700_000


@pytest.mark.users_in_turn
def test_s5_1_a_search_of_many_mappings_does_not_delay_the_limits(box):
    code = """
        import ctypes, os
        libc, address, pages = ctypes.CDLL(None), ctypes.c_void_p, 20_000
        libc.mmap.restype = address
        page = os.sysconf("SC_PAGESIZE")
        fds = [os.memfd_create(str(number)) for number in range(900)]
        start = libc.mmap(None, pages * page, 0, 0x22, -1, 0)
        for i in range(pages):
            libc.mmap(address(start + i * page), page, 1, 0x12, fds[-1 - i % 2], 0)
        libc.mprotect(address(start), pages * page, 5)
    """
    result = box.python(code, *rules(box, "deny"), "--cpu-time", "1s").expect(124)
    assert result.report["usage"]["cpu_us"] < 2_000_000 and result.report["denials"] == []


@pytest.mark.users_in_turn
def test_s5_5_a_file_too_large_to_hash_is_denied(box):
    box.sh(SPARSE.format("8193M") + "/tmp/big", *rules(box, "deny")).expect(126)
    box.sh(SPARSE.format("8M") + "/tmp/big", *rules(box, "deny")).ok()
