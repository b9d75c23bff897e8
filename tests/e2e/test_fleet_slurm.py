"""Fleets on a real Slurm cluster of two nodes, which scripts/local-slurm starts for each test."""

import os
import shlex
import shutil

import fleets
import pytest
from fleets import MARKING, await_journal, command, ran
from harness import CACHE, REPOSITORY, host_id, read_line, wait_until

SLURM = CACHE / "slurm"
NOBODY = 65534  # Slurm wants a user that has a name
ON_SLURM = ["--engine", "slurm"]
PATIENCE = 180


class Cluster:
    """A shell beside the cluster, and the box of its user."""

    def __init__(self, box, script):
        self.box = box
        self.shell = box.spawn(script, "sh", stdin=-1, env={"TMPDIR": box.records})

    def sh(self, line):
        """The status of a command line."""
        os.write(self.shell.stdin.fileno(), f"{{ {line}\n}} </dev/null >&2; echo $?\n".encode())
        return int(read_line(self.shell.stdout.fileno(), PATIENCE))

    def start(self, words, variables=""):
        os.chown(self.box.work / "marks", self.box.uid, -1)
        self.sh(f"{variables} {shlex.join([str(self.box.binary), *words])} 2>said &")

    def finish(self, status):
        """What the coordinator said."""
        got, said = self.sh("wait $!"), (self.box.work / "said").read_text()
        assert got == status, said
        return said

    def run(self, words, status=0):
        self.start(words)
        return self.finish(status)


@pytest.fixture(scope="module")
def copy(tools):
    """The script and the packages, where every user can reach them."""
    if not SLURM.is_dir():
        pytest.skip("Slurm is not unpacked: run scripts/setup slurm")
    shutil.copytree(SLURM, tools / "slurm", symlinks=True, ignore=shutil.ignore_patterns("share"))
    return shutil.copy(REPOSITORY / "scripts/local-slurm", tools)


@pytest.fixture
def cluster(request, make_box, copy, tools):
    uid = os.geteuid() or getattr(request, "param", NOBODY)
    made = Cluster(make_box(uid, JOULEBOX_SLURM=tools / "slurm", LOCAL_SLURM_TIMEOUT="8"), copy)
    assert made.sh("true") == 0
    yield made
    made.shell.finish(b"")


def node_keys(folder):
    return {path.stem: path.read_text().strip() for path in folder.glob("*.pub")}


def test_without_slurm_the_error_says_so_and_the_local_engine_goes_on(user_box):
    (user_box.work / "bin").mkdir()
    words = command(user_box, ["a"], "/bin/true", "{}")
    result = user_box.joulebox(*words[:2], *ON_SLURM, *words[2:], env={"PATH": "bin"})
    assert "cannot start sbatch" in result.expect(1).err
    user_box.joulebox(*words).ok()


@pytest.mark.slow
@pytest.mark.parametrize("cluster", [0], indirect=True, ids=["caller"])
def test_s16_a_node_is_lost_midway_and_only_its_unfinished_items_run_again(cluster):
    box = cluster.box
    items = ["a", "held1", "b", "c", "held2", "d"]
    cluster.start(command(box, items, *ON_SLURM, "--batch", "3", *MARKING))
    await_journal(box, 2, PATIENCE)
    wait_until(lambda: {"held1", "held2"} <= set(ran(box)), PATIENCE)
    assert cluster.sh("lose-node node1") == 0
    cluster.sh("until sinfo -hn node1 -o %T | grep -q down; do sleep 0.2; done")
    box.write("marks/go")
    assert "submitting again the 2 items" in cluster.finish(0)
    found = fleets.check(box.work / "out", host_id(box))
    assert [entry["item"] for entry in found] == items
    assert sorted(ran(box)) in [sorted([*items, again]) for again in ("held1", "held2")]
    keys = node_keys(box.state / "nodes")
    assert sorted(map(fleets.signer, found)) == sorted([keys["node1"], *[keys["node2"]] * 5])
    assert len({*keys.values(), host_id(box)}) == 3
    assert (box.work / "out/output/6.stdout").read_text() == "did d\n"
    box.joulebox("fleet", "verify", "out", "--require-completed").ok()


@pytest.mark.slow
def test_a_killed_coordinator_finds_its_array_again_and_verifies_what_it_finds(cluster):
    box = cluster.box
    items = ["a", "held", "output", "moved", "b"]
    words = command(box, items, *ON_SLURM, *MARKING)
    cluster.start(words, "SQUEUE_USERS=root")  # a default that would hide the array
    await_journal(box, 1, PATIENCE)
    cluster.sh("kill -KILL $!; wait $!")
    box.write("marks/go")
    [done] = (box.work / "out/unfinished").glob("*/0.done")
    wait_until(lambda: done.read_bytes().count(b"\n") == 5, PATIENCE)
    lines = done.read_bytes().splitlines(keepends=True)
    done.write_bytes(b"".join([*lines[:3], b"4" + lines[4][1:], lines[4]]))
    (done.parent / "3.stdout").write_text("something else")
    said = cluster.run(words)
    assert "taking up the Slurm job" in said
    assert "not accepted: item 3" in said
    assert "not accepted: item 4" in said
    assert ran(box) == [*items, "output", "moved"]
    fleets.check(box.work / "out", host_id(box))


@pytest.mark.slow
def test_a_node_counts_only_once_its_key_is_trusted(cluster):
    box = cluster.box
    nodes = box.home / "it's nodes"
    words = command(box, ["$(x)'"], *ON_SLURM, "--node-state", str(nodes), *MARKING)
    assert "key trust" in cluster.run(words, 1)
    assert not (box.work / "out/fleet.json").exists()
    box.joulebox("key", "trust", *nodes.glob("*.pub")).ok()
    cluster.run(words)
    assert ran(box) == ["$(x)'"]


@pytest.mark.slow
def test_an_interruption_cancels_the_array_and_the_local_engine_can_finish(cluster):
    box = cluster.box
    items = ["a", "held", "b"]
    refused = command(box, items, *ON_SLURM, "--sbatch=--partition=none", *MARKING)
    assert "invalid partition" in cluster.run(refused, 1)
    cluster.start(command(box, items, *ON_SLURM, *MARKING))
    wait_until(lambda: "held" in ran(box), PATIENCE)
    cluster.sh("kill $!")
    assert "1 of 3 items are finished" in cluster.finish(1)
    cluster.sh("while squeue -h | grep -q .; do sleep 0.1; done")
    box.write("marks/go")
    cluster.run(command(box, items, *MARKING))
    assert sorted(ran(box)) == ["a", "b", "held", "held"]
    assert len({*map(fleets.signer, fleets.check(box.work / "out", host_id(box)))}) == 2


@pytest.mark.slow
def test_tasks_that_keep_failing_end_the_fleet_with_their_reason(cluster):
    said = cluster.run(command(cluster.box, ["a"], *ON_SLURM, "no-such-program", "{}"), 1)
    assert "3 job arrays in a row finished no item" in said
    assert "no-such-program" in said
