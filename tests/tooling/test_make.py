"""The demo, the benchmarks and installation work as the Makefile offers them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(*command, cwd=ROOT):
    # The make that runs these tests would hand its own settings down.
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)


def test_the_demo_passes():
    result = run("examples/demo")
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_demo_fails_when_a_step_misbehaves():
    result = run("examples/demo", "/bin/true")
    assert result.returncode == 1
    assert "expected status 0 and the text 'completed at S2'" in result.stderr


def test_a_timed_commands_setting_does_not_reach_its_peer(monkeypatch):
    monkeypatch.setenv("SIDE", "peer")
    say = "/bin/sh", "-c", "echo $SIDE >&2"
    result = run("build/bench/time-commands", "0101", "SIDE=ours", *say, ";", *say)
    assert result.stderr.split() == ["ours", "peer"] * 2


@pytest.mark.slow
def test_every_benchmark_gives_a_row():
    result = run(sys.executable, "-m", "bench", "--quick")
    assert result.returncode == 0, result.stderr
    names = ["/bin/true as", "after 1,000 runs", "compile", "grep", "init memory", "jb_verify"]
    for name in [*names, "download", "median connection", "10 connections"]:
        assert name in result.stdout


@pytest.mark.slow
def test_peers_that_are_missing_or_fail_are_reported_and_the_rest_is_charted(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    version = re.search(r"sandlock\) echo (\S+)", (ROOT / "scripts/bench-peers").read_text())[1]
    program = tmp_path / f"joulebox/sandlock-{version}/bin/sandlock"
    program.parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\necho this kernel is too old >&2\nexit 1\n")
    program.chmod(0o755)
    chart = tmp_path / "start.svg"
    result = run(sys.executable, "-m", "bench", "--quick", "--only", "startup", "--chart", chart)
    assert result.returncode == 0, result.stderr
    assert re.search("Sandlock was not measured .* this kernel is too old", result.stdout)
    assert re.search("sandbox-runtime was not measured .* not installed", result.stdout)
    labels = {each.text for each in ElementTree.parse(chart).iterfind("{*}text")}
    assert {"joulebox", "bubblewrap"} < labels
    assert not any("Sandlock" in label for label in labels)


@pytest.mark.slow
def test_a_build_that_cannot_be_static_warns_and_is_shared(tmp_path, monkeypatch):
    # With a run path, which conda's compilers set, a static PIE crashes as it starts.
    monkeypatch.setenv("LDFLAGS", "-Wl,-rpath,/nowhere")
    result = run("meson", "setup", tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    if "without the static glibc and libsodium" not in result.stdout:
        pytest.skip("this C library takes a run path in a static PIE")
    linking = run("ninja", "-C", tmp_path, "-t", "commands", "joulebox").stdout.splitlines()[-1]
    assert "-o joulebox " in linking and "-static" not in linking
    assert "-static-pie" not in {
        word
        for line in run("ninja", "-C", tmp_path, "-t", "commands", "programs").stdout.splitlines()
        if "-o joulebox-" in line
        for word in line.split()
    }
    refused = run("meson", "setup", "--reconfigure", tmp_path, "-Dstatic=enabled")
    assert refused.returncode != 0 and "needs the static libraries" in refused.stdout


@pytest.mark.slow
def test_install_follows_prefix_and_destdir_and_uninstall_undoes_it(tmp_path, monkeypatch):
    # As on a new Debian, which has no dpkg-dev for Meson to ask where libraries go.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/dpkg-architecture").symlink_to("/bin/false")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    checkout, stage = tmp_path / "checkout", tmp_path / "a stage"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "build-*"))
    shutil.rmtree(checkout / "build", ignore_errors=True)
    if os.getuid() == 0:
        os.chown(checkout, 65534, 65534)

    def make(target, prefix):
        result = run("make", target, f"PREFIX={prefix}", f"DESTDIR={stage}", cwd=checkout)
        assert result.returncode == 0, result.stdout + result.stderr

    make("install", "/usr")
    make("install", "/opt/jb")
    assert "verify" in run(stage / "opt/jb/bin/joulebox", "--help").stdout
    for path in ["man/man1/joulebox-run.1", "zsh/site-functions/_joulebox"]:
        assert (stage / "opt/jb/share" / path).exists()
    (module,) = stage.glob("usr/**/joulebox.pc")
    searched = run("pkg-config", "--variable=pc_path", "pkg-config").stdout.strip().split(":")
    assert f"/{module.parent.relative_to(stage)}" in searched
    foreign = stage / "usr/share/man/man1/another.1"
    foreign.touch()
    make("uninstall", "/usr")
    assert [path for path in (stage / "usr").rglob("*") if not path.is_dir()] == [foreign]
    assert (stage / "opt/jb/bin/joulebox").exists()
    owners = {path.lstat().st_uid for path in (checkout / "build").rglob("*")}
    assert owners == {checkout.stat().st_uid}
