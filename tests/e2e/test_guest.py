"""Linux 6.1 in a virtual machine: Landlock ABI 2, and cgroup v2 alone. One boot runs every case."""

import pytest
import qemu
from harness import Result

pytestmark = pytest.mark.slow

# Each host is a user, the cgroup that joulebox starts in, and the value of JOULEBOX_CGROUP.
HOSTS = {
    "root": ("root", ".", ""),
    "crowded": ("root", "crowded", ""),
    "none": ("root", ".", "none"),
    "delegated": ("user", "delegated/shell", "/sys/fs/cgroup/delegated"),
    "scope": ("user", "scope", ""),
    "bare": ("user", "crowded", ""),
}

METHODS = {
    "root": ("cgroup2", "cgroup2", "cgroup2"),
    "crowded": ("cgroup2", "census", "ptrace"),
    "none": ("ptrace", "census", "ptrace"),
    "delegated": ("cgroup2", "cgroup2", "cgroup2"),
    "scope": ("cgroup2", "census", "rlimit"),
    "bare": ("ptrace", "census", "rlimit"),
}

SET_UP = """
cd /sys/fs/cgroup
echo '+memory +pids +cpuset +cpu +io' >cgroup.subtree_control
mkdir -p crowded scope delegated/shell
echo +cpuset >delegated/cgroup.subtree_control # a user cannot, with root's shell beneath it
chown -R user scope delegated
truncate -s 128M /var/large
dd if=/dev/zero of=/var/data bs=4096 count=256 conv=fsync 2>/dev/null && chmod 666 /var/data
ip link set lo up

attempt() { # HOST USER GROUP JOULEBOX_CGROUP CASE, with the case's script on stdin
    work=/var/$1-$5
    mkdir "$work" && cat >/tmp/case && mkdir -p "/var/$1" && chown "$2" "$work" "/var/$1"
    (
        echo 0 >"/sys/fs/cgroup/$3/cgroup.procs"
        cd "$work"
        export JOULEBOX_HOME=/var/$1/state JOULEBOX_CGROUP=$4 to=/results/$1-$5
        su "$2" -c 'sh /tmp/case' >"$to.out" 2>"$to.err" </dev/null
        echo $? >"$to.status"
    )
}
"""

RUN = 'run() { joulebox run --quiet --report "$to.report" --bundle "$to.bundle" "$@"; }'
GROUPS = "find /sys/fs/cgroup -name 'joulebox-*'"
LEFTOVERS = f"{GROUPS}; pidof sleep load init joulebox"
INIT_MODULE = 175
MEMORY_KINDS = ["heap", "spread", "tmp", "memfd", "sysv", "shared", "leaderless"]

LIMITS = {
    "plan": "joulebox plan --json true",
    "true": "run true",
    "cpu-pair": "run --cpu-time 1s load pair 10000",
    "cpu-unwaited": "run --cpu-time 1s load unwaited 10000",
    "cpu-sleeper": "run --cpu-time 1s sleep 1.2",
    "wall": "run --timeout 500ms sh -c 'setsid sleep 60 & sleep 60'",
    **{f"memory-{kind}": f"run --memory 16M load {kind} 32 20000" for kind in MEMORY_KINDS},
    "within-forked": "run --memory 24M load forked 12 500",
    "within-map": "run --memory 24M --read /var/large load map /var/large 500",
    "suicide": "run --memory 16M sh -c 'kill -KILL $$'",
    "processes": "run --max-processes 8 load processes 20",
    "threads": "run --max-processes 8 load threads 20",
    "killed": f"""
        joulebox run sh -c 'setsid sleep 60 & echo; sleep 60' >started &
        until test -s started; do sleep 0.1; done
        {GROUPS} | wc -l
        kill -KILL $!
        for n in $(seq 100); do test -n "$({LEFTOVERS})" || break; sleep 0.1; done
    """,
    "leftovers": f"{LEFTOVERS}; joulebox log verify >&2",
}

STORAGE = {
    "read-only": """
        echo kept >file
        run --read . sh -c 'cat file; shorten file; true >file; rm -f file'
        cat file
    """,
    "writable": "echo gone >file; run --rw . shorten file; cat file",
    "read-only-beside": """
        echo kept >file
        run --read . --write other sh -c 'shorten file; echo new >other'
        cat file other
    """,
    "delete-only": "echo kept >file; run --read . --delete . shorten file; cat file",
    "write-only": """
        echo secret >file
        run --write . sh -c 'cat file; echo new >>file; rm file'
        cat file
    """,
    "brokered": """
        run --write out.txt sh -c 'echo new >out.txt; echo no >other.txt'
        ls && cat out.txt
    """,
    "sifted": """
        echo secret >a.key; echo plain >a.txt; cp /usr/bin/shorten b.key
        run --rw . --deny '*.key' --mount .:/workspace --cwd /workspace sh -c '
            cat a.key a.txt; shorten a.key; rm -f a.key; mv a.key b.txt; ./b.key a.txt; cat a.txt
            mkdir d; mkfifo d/f; mv d e; echo piped >e/f & cat e/f /proc/self/comm'
        cat a.key
    """,
    "link": "mkdir a b; echo linked >a/file; run --rw . ln a/file b/file; cat b/file",
    "no-exec": "run --no-exec sh -c 'echo first; /usr/bin/load spin 0'",
    "exec-lists": """
        run --allow-exec /usr/bin/shorten sh -c '
            for name in shorten load; do cp /usr/bin/$name /tmp/x && /tmp/x /none; echo $?; done
            ln -s /proc/self/fd/3 /tmp/unseen; /tmp/unseen 3</tmp/x; echo $?'
    """,
    "tamper": f"run call {INIT_MODULE} -1 -1 -1",
    "network": """
        echo hello | nc -l -p 7000 &
        until netstat -ltn | grep -q ':7000 '; do sleep 0.1; done
        run --net localhost:7000 sh -c 'lookup a.test 7; lookup localhost 7000'
    """,
}

DISK = "--read /var/data --write /var/data"

TIERS = {
    "s0": "run --tier S0 sh -c 'echo new >file' && cat file",
    "s1-files": """
        echo kept >file
        run --tier S1 --read . shorten file
        mkdir out && echo gone >out/file
        run --tier S1 --rw out shorten out/file
        cat file out/file
    """,
    "s1-signals": """
        sleep 60 &
        run --tier S1 sh -c "kill $! || echo refused; while :; do :; done & kill \\$! && echo sent"
        kill $! && echo alive
    """,
    "s1-memory": "run --tier S1 --memory 16M load spread 32 20000",
    "s3": "run --tier S3 true && joulebox plan --json --tier S3 true",
    "iops": f"run {DISK} --max-iops 40 direct both /var/data 4096 3000",
    "read-bps": f"run {DISK} --max-read-bps 100K direct read /var/data 4096 3000",
    "buffered": """
        run --rw . --max-iops 8 sh -c '
            for n in 1 2 3 4 5 6 7 8 9 10 11 12; do echo >$n; done; sync'
    """,
    "slow-read": f"run {DISK} --max-read-bps 4K --timeout 1s direct read /var/data 1048576 1",
}

TIER_HOSTS = ["root", "delegated", "bare"]
STORAGE_HOSTS = ["root", "bare"]


def script():
    lines = [SET_UP]
    for host, (user, group, subtree) in HOSTS.items():
        cases = STORAGE if host in STORAGE_HOSTS else {}
        cases = cases | (TIERS if host in TIER_HOSTS else {}) | LIMITS
        for name, text in cases.items():
            lines += [f"attempt {host} {user} {group} '{subtree}' {name} <<'END'", RUN, text, "END"]
    return "\n".join([*lines, ""])


@pytest.fixture(scope="module")
def results(binary, probe, tmp_path_factory):
    """results(HOST, CASE) gives what that case left."""
    folder = tmp_path_factory.mktemp("guest")
    qemu.run(
        script(), [binary, *map(probe, ["load", "call", "shorten", "lookup", "direct"])], folder
    )

    def result(host, name):
        status, out, err, report, bundle = (
            folder / f"{host}-{name}.{kind}"
            for kind in ("status", "out", "err", "report", "bundle")
        )
        streams = out.read_bytes(), err.read_bytes()
        return Result([host, name], int(status.read_text()), *streams, report, bundle)

    return result


every_host = pytest.mark.parametrize("host", HOSTS)
storage_host = pytest.mark.parametrize("host", STORAGE_HOSTS)


def breach_of(result):
    return result.expect(124).outcome["breach"]


@storage_host
def test_s5_2_a_carve_out_holds_in_a_mounted_folder(results, host):
    assert results(host, "sifted").ok().out == "plain\nrefused\nplain\npiped\ncat\nsecret\n"


@every_host
def test_s7_9_the_profile_names_the_methods(results, host):
    plan = results(host, "plan").ok().json
    assert plan["profile"]["landlock_abi"] == 2
    assert plan["profile"]["limits"] == dict(
        zip(("cpu_time", "memory", "processes"), METHODS[host], strict=True)
    )
    assert results(host, "true").ok().attestation["mechanism"] == plan["mechanism"]


@every_host
def test_s5_1_time(results, host):
    for name in ("cpu-pair", "cpu-unwaited"):
        assert breach_of(results(host, name)) == "cpu_time_ms"
        assert 1_000_000 <= results(host, name).report["usage"]["cpu_us"] < 1_900_000
    results(host, "cpu-sleeper").ok()
    assert breach_of(results(host, "wall")) == "wall_time_ms"


@every_host
@pytest.mark.parametrize("kind", MEMORY_KINDS)
def test_s5_1_memory(results, host, kind):
    assert breach_of(results(host, f"memory-{kind}")) == "memory_bytes"


@every_host
def test_s5_1_no_false_breach(results, host):
    assert results(host, "within-forked").ok().report["usage"]["peak_memory_bytes"] >= 12 << 20
    results(host, "within-map").ok()
    assert results(host, "suicide").expect(137).outcome == {"kind": "Failed", "signal": 9}


@every_host
@pytest.mark.parametrize("kind", ["processes", "threads"])
def test_s5_1_max_processes(results, host, kind):
    assert results(host, kind).ok().out == "7 EAGAIN\ndone\n"


@every_host
def test_nothing_is_left_even_after_sigkill(results, host):
    groups_while_running = int(results(host, "killed").ok().out)
    assert groups_while_running == ("cgroup2" in METHODS[host])
    assert results(host, "leftovers").ok().out == ""


STORAGE_OUTPUT = {
    "read-only": "kept\nrefused\nkept\n",
    "read-only-beside": "refused\nkept\nnew\n",
    "delete-only": "refused\nkept\n",
    "writable": "shortened\n",
    "write-only": "secret\nnew\n",
    "brokered": "out.txt\nnew\n",
    "link": "linked\n",
}


@storage_host
@pytest.mark.parametrize("name", STORAGE_OUTPUT)
def test_s5_2_storage_without_landlocks_truncate_right(results, host, name):
    assert results(host, name).ok().out == STORAGE_OUTPUT[name]


@storage_host
def test_s5_5_no_exec(results, host):
    result = results(host, "no-exec").expect(126)
    assert result.out == "first\n"
    assert [denial["target"] for denial in result.report["denials"]] == ["/usr/bin/load"]


@storage_host
def test_s7_5_tamper(results, host):
    assert breach_of(results(host, "tamper")) == "tamper"


@storage_host
def test_s5_3_a_thread_connects_without_a_pidfd_of_its_own(results, host):
    result = results(host, "network").ok()
    assert result.out == "hello\n"
    assert [denial["target"] for denial in result.report["denials"]] == ["a.test:7"]


tier_host = pytest.mark.parametrize("host", TIER_HOSTS)


@tier_host
def test_s2_2_the_lower_tiers_without_landlocks_scopes(results, host):
    assert results(host, "s0").ok().out == "new\n"
    assert results(host, "s1-files").ok().out == "refused\nshortened\nkept\n"
    assert results(host, "s1-signals").ok().out == "refused\nsent\nalive\n"
    assert breach_of(results(host, "s1-memory")) == "memory_bytes"


@tier_host
def test_s2_4_s3_uses_the_controllers_that_it_is_given(results, host):
    result = results(host, "s3").ok()
    methods = ["affinity", "affinity", "priority"] if host == "bare" else ["cgroup2"] * 3
    assert list(result.json["profile"]["partition"].values()) == methods
    assert result.attestation["mechanism"] == result.json["mechanism"]


@pytest.mark.parametrize("host", ["root", "delegated"])
def test_s5_2_ceilings_hold_by_io_max(results, host):
    assert 15 <= sum(map(int, results(host, "iops").ok().out.split())) <= 40 * 1.15
    assert 10 <= int(results(host, "read-bps").ok().out) <= 25 * 1.15
    assert results(host, "buffered").ok().report["usage"]["wall_us"] > 2_000_000
    assert breach_of(results(host, "slow-read")) == "wall_time_ms"
    assert results(host, "slow-read").report["usage"]["wall_us"] < 30_000_000


def test_s5_2_ceilings_are_refused_without_the_io_controller(results):
    assert "JOULEBOX_CGROUP" in results("bare", "iops").expect(125).err


@storage_host
def test_s5_5_a_hash_allowlist(results, host):
    result = results(host, "exec-lists").ok()
    first, *_, called, loaded = result.out.split()
    assert (first, called, loaded) == ("refused", "126", "137")
