"""The Debian package installs, works and goes again, in a throwaway copy of this system."""

import json
import os
import re
import subprocess

import pytest
from crates import stand_in_for
from installed import AS_NOBODY, ROOT, main_job, run

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
LINK = "/etc/apparmor.d/joulebox"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.getuid() != 0, reason="dpkg and the overlay need root"),
]

# Every write goes to memory. With an empty /run and /sys, the package's scripts can reach neither
# the service manager nor AppArmor. Stand-ins for the latter's programs note what they are asked.
SYSTEM = r"""
set -eu
mount -t tmpfs scratch "$1"
cd "$1"
mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work system root
for folder in tmp run sys; do mount -t tmpfs "$folder" "root/$folder"; done
mount -t proc proc root/proc
mount --rbind /dev root/dev
cp "$2" root/tmp/joulebox.deb
cd root
mkdir -p old
pivot_root . old
umount -l /old
cd /
shift 2
for hidden; do [ ! -d "$hidden" ] || mount -t tmpfs hidden "$hidden"; done
rm -rf /etc/apparmor.d /var/lib/man-db/auto-update /etc/dpkg/dpkg.cfg.d/*
rm -f /usr/bin/aa-enabled /usr/sbin/aa-enabled /usr/sbin/apparmor_parser /sbin/apparmor_parser
ln -s /bin/true /usr/bin/aa-enabled
printf '#!/bin/sh\necho "$*" >>/run/asked\n' >/usr/sbin/apparmor_parser
chmod +x /usr/sbin/apparmor_parser
: >/run/asked
echo ready
read -r _
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    variables = stand_in_for(tmp_path_factory.mktemp("cargo"), ROOT / "build/libwasmtime.so")
    variables |= {"DEBFULLNAME": "A Name", "DEBEMAIL": "Another <a@example.org>"}
    variables |= {"DPKG_DEB_COMPRESSOR_TYPE": "none"}
    run(ROOT / "packaging/deb/build", folder, env=variables)
    (package,) = folder.iterdir()
    return package


class System:
    def __init__(self, pid):
        self.enter = ["nsenter", f"--mount=/proc/{pid}/ns/mnt"]

    def sh(self, script):
        return run(*self.enter, "sh", "-ec", script, env={"PATH": PATH}, cwd="/")

    def install(self):
        self.sh("dpkg --install /tmp/joulebox.deb")

    def install_apparmor(self, abi):
        """A package with the one file that tells what the parser understands."""
        self.sh(f"""
            cd "$(mktemp -d)"
            mkdir -p p/DEBIAN p/etc/apparmor.d/abi
            touch p/etc/apparmor.d/abi/{abi}
            printf '%s\\n' 'Package: abi' 'Version: {abi}' 'Architecture: all' >p/DEBIAN/control
            dpkg-deb --build p
            dpkg --install p.deb""")


@pytest.fixture
def system(package, tmp_path):
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    command = ["unshare", "--mount", "--propagation=private", "sh", "-c", SYSTEM, "sh"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, tmp_path, package, ROOT, cache], **pipes) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield System(holder.pid)


def test_installed_it_runs_the_main_job_and_purged_it_leaves_nothing(system):
    system.install()
    main_job(PATH, *system.enter)
    main_job(PATH, *system.enter, *AS_NOBODY)
    example = (ROOT / "examples/embed.c").read_text()
    run(*system.enter, "tee", "/tmp/embed.c", input=example)
    assert "verified at S2" in system.sh("""
        cd /tmp
        export JOULEBOX_HOME=/tmp/state
        cc embed.c -o embed $(pkg-config --cflags --libs joulebox)
        ./embed "$(joulebox key show)"
    """)
    assert "_joulebox" in system.sh("zsh -fc 'ls $^fpath/_joulebox(N)'")
    assert "verify" in system.sh("fish -c \"complete -C 'joulebox veri'\"")
    assert "-F _joulebox" in system.sh("""bash -c '. /usr/share/bash-completion/bash_completion
        _completion_loader joulebox; complete -p joulebox'""")
    assert system.sh("dpkg --verify joulebox") == ""

    system.sh("dpkg --purge joulebox")
    folders = "/etc /usr/bin /usr/include /usr/lib /usr/libexec /usr/share"
    assert system.sh(f"find {folders} -maxdepth 3 -name '*joulebox*'") == ""


def test_it_has_all_that_is_installed_and_names_what_it_needs_and_holds(package):
    listed = run("dpkg-deb", "--contents", package)
    for path in json.loads(run("meson", "introspect", "--installed", ROOT / "build")).values():
        assert f" .{path}" in listed
    assert "man1/joulebox-run.1.gz" in listed
    assert not re.search(r"(?m)^[-d](.{4}w|.{7}w|.{9} (?!root/root))", listed)
    for library in ("libc6", "libsodium", "libssl3", "libsqlite3"):
        assert library in run("dpkg-deb", "--field", package, "Depends")
    assert "blake3" in run("dpkg-deb", "--field", package, "Depends", "Built-Using")
    for field in "Built-Using", "Static-Built-Using":
        assert {"glibc", "libsodium"} <= set(run("dpkg-deb", "--field", package, field).split())
    embedded = run("dpkg-deb", "--field", package, "Built-Using").count("(=")
    assert len(re.findall(r"embedded/.*\.copyright", listed)) == embedded > 0
    assert "embedded/wasmtime-crates.notices" in listed
    assert run("dpkg-deb", "--field", package, "Maintainer") == "A Name <a@example.org>\n"


def test_the_apparmor_profile_waits_for_a_parser_that_can_read_it(system):
    system.install_apparmor("3.0")
    system.install()
    assert system.sh("ls /etc/apparmor.d; cat /run/asked") == "abi\n"

    system.install_apparmor("4.0")
    assert 'profile joulebox "/usr/bin/joulebox"' in system.sh(f"cat {LINK}")
    system.sh("dpkg --remove joulebox")
    assert system.sh("ls /etc/apparmor.d; cat /run/asked").splitlines() == [
        "abi",
        f"--replace --skip-cache {LINK}",
        f"--remove {LINK}",
    ]


def test_an_administrators_own_profile_is_left_alone(system):
    system.install_apparmor("4.0")
    system.sh(f"echo mine >{LINK}")
    system.install()
    system.sh("dpkg --purge joulebox")
    assert system.sh(f"cat {LINK} /run/asked") == "mine\n"
