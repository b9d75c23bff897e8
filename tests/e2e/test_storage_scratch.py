"""What the jail adds to the grants: private scratch, and read-only folders that hold its mounts."""

import subprocess

import pytest
from files import check, names, shares_a_kernel
from harness import TIER

USE_SCRATCH = """
set -e
for folder in /tmp "$HOME" /dev/shm; do
    cd "$(mktemp -d -p "$folder")"
    mkdir -p made/deep
    echo "$folder" > made/file
    mv made/file made/deep/file
    ln -s deep/file made/link
    chmod 600 made/link
    test "$(cat made/link)" = "$folder"
    test "$(ls made/deep)" = file
    rm -r made
    rmdir "$PWD"
done
cd /
program=$(mktemp)
cp /bin/true "$program"
chmod +x "$program"
"$program"
rm "$program"
"""


@pytest.mark.users_in_turn
@pytest.mark.parametrize(
    "grants",
    [
        "",
        "--read .",
        "--rw .",
        "--write .",
        "--delete .",
        "--read . --write .",
        "--write file",
        "--write new",
        "--read /",
        "--rw ~",
    ],
)
def test_scratch_works_under_every_grant(storage_box, grants):
    storage_box.write("file")
    storage_box.sh(USE_SCRATCH, *grants.split()).ok()
    assert (names(storage_box.work), names(storage_box.home)) == (["file"], [])


@pytest.mark.parametrize("granted", [".", "fifo"])
@shares_a_kernel
def test_s5_2_a_fifo_that_may_only_be_read_cannot_be_written(storage_box, granted):
    storage_box.host("mkfifo", "fifo").ok()
    writes = "os.open('fifo', os.O_RDWR)"
    own = "os.mkfifo('/tmp/own'); os.open('/tmp/own', os.O_RDWR)"
    reads = "os.open('fifo', os.O_RDONLY | os.O_NONBLOCK)"
    check(storage_box, "--read", granted, denied=[writes], allowed=[reads, own])
    check(storage_box, "--read", granted, "--write", granted, allowed=[writes])


@pytest.mark.parametrize("grants", ["", "--read /"])
def test_scratch_is_private_to_one_run(box, make_box, grants):
    name = box.root.name
    in_host_tmp = make_box(box.uid, "/tmp").root
    paths = f'/tmp/{name} "$HOME/{name}" /dev/shm/{name}'
    script = f"touch {paths} && test ! -e {in_host_tmp} && echo made; cat"
    process = box.popen(*grants.split(), "sh", "-c", script, stdin=subprocess.PIPE)
    assert process.line() == "made\n"
    look = f"ls -d {paths} 2>/dev/null"
    assert box.host("sh", "-c", look).out == box.sh(look, *grants.split()).out == ""
    process.finish().ok()
    assert box.sh(look).out == ""


def test_the_working_directory_is_empty_and_read_only_unless_granted(storage_box):
    box = storage_box
    box.write("file")
    changes = ["write('new')", "os.mkdir('folder')", "os.chmod('.', 0o700)"]
    there = f"assert os.getcwd() == '{box.work}'"
    check(box, allowed=[there, "assert os.listdir() == []"], denied=changes)
    assert names(box.work) == ["file"]
    check(box, "--rw", ".", allowed=[there, "assert os.listdir() == ['file']", *changes])


def test_s5_2_a_write_to_scaffolding_fails_and_does_not_vanish(storage_box):
    box = storage_box
    box.write("sub/file")
    folders = [box.work, box.root]
    system = ["/", "/etc", "/etc/passwd", "/dev", "/home", "/usr"] * (TIER != "S5")
    check(
        box,
        *["--rw", "sub"],
        denied=[
            *(f"write('{folder}/new')" for folder in folders),
            *(f"os.mkdir('{folder}/new')" for folder in folders),
            "os.rename('sub', 'renamed')",
            f"os.rename('{box.root}', '{box.root}-renamed')",
        ],
        allowed=[
            "write('sub/new')",
            *(f"assert os.statvfs('{path}').f_flag & os.ST_RDONLY" for path in system),
        ],
    )


def test_s7_5_nothing_shows_of_the_rest_of_the_host(storage_box):
    box = storage_box
    box.write("granted/file")
    box.write("private")
    check(
        box,
        *["--read", "granted"],
        allowed=[
            "assert os.listdir() == ['granted']",
            "assert os.listdir('..') == ['work']",
            f"assert os.listdir('../..') == ['{box.root.name}']",
            "assert 'root' not in read('/etc/passwd')",
        ],
        denied=[f"os.stat('{path}')" for path in ("private", "/root", "/etc/shadow", "/run")],
    )


def test_the_basic_devices_work(box):
    script = """
        echo gone > /dev/null && ! echo x 2>/dev/null > /dev/full || exit
        for device in zero random urandom; do head -c 4 /dev/$device; done | wc -c
        cat <(echo substituted) > /dev/stdout
    """
    assert box.run("bash", "-c", script).ok().out == "12\nsubstituted\n"
