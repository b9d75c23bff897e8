"""Real clients reach a granted name with no proxy variables and no set-up."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import threading
import zipfile
from pathlib import Path

import paramiko
import pytest
from harness import PATH, PYTHON
from world import denials, greet

PROBES = Path(__file__).parent / "probes"


def installed(name, path=PATH):
    return shutil.which(name, path=path) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def site(world):
    """A folder that https://a.test serves. The unit's working directory has its certificate."""
    folder = world.box.write(world.box.root / "site/page", "hello\n").parent
    shutil.copy(world.certificate, world.box.work / "ca.pem")
    world.serve_files(443, folder, tls=True)
    return folder


def run(world, *args):
    result = world.box.run("--net", "a.test:443", "--rw", ".", *args, quiet=False).ok()
    assert not [denial for denial in result.report["denials"] if denial["resource"] == "network"]
    return result


CLIENTS = {
    "curl": ["curl", "-sS", "--cacert", "ca.pem", "https://a.test/page"],
    "python": [
        *["--env", "SSL_CERT_FILE=ca.pem", PYTHON, "-c"],
        "from urllib.request import *; print(end=urlopen('https://a.test/page').read().decode())",
    ],
    "node": [
        *["--env", "NODE_EXTRA_CA_CERTS=ca.pem", "node", "-e"],
        "fetch('https://a.test/page').then(r => r.text()).then(t => process.stdout.write(t))",
    ],
}


@pytest.mark.users_in_turn
@pytest.mark.parametrize("client", CLIENTS)
def test_s5_3_https(world, site, client):
    assert run(world, *CLIENTS[client]).out == "hello\n"


def test_s5_3_a_redirect_is_denied_by_the_name_that_it_leads_to(user_world):
    def redirect(connection):
        connection.recv(4096)
        connection.sendall(b"HTTP/1.0 302 Found\r\nLocation: https://b.test/\r\n\r\n")

    user_world.serve(80, redirect)
    result = user_world.box.run("--net", "a.test:80", "curl", "-sL", "a.test", quiet=False)
    assert "denied b.test:443: allow it with --net b.test:443" in result.expect(7).err


def make_repository(folder):
    script = """
        git init -q -b main source && cd source && echo hello >file && git add file
        git -c user.name=a -c user.email=a@a.test commit -qm first
        git clone -q --bare . ../repository.git && git -C ../repository.git update-server-info
    """
    subprocess.run(["sh", "-ec", script], cwd=folder, env={"PATH": PATH}, check=True)


def test_s5_3_git_over_https(world, site):
    make_repository(site)
    run(world, "git", "-c", "http.sslCAInfo=ca.pem", "clone", "https://a.test/repository.git")
    assert (world.box.work / "repository/file").read_text() == "hello\n"


class GitServer(paramiko.ServerInterface):
    """Serves one repository, whatever command the client asks for."""

    def __init__(self):
        self.asked = threading.Event()

    def check_auth_none(self, username):
        return paramiko.AUTH_SUCCESSFUL

    def check_channel_request(self, kind, number):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        self.asked.set()
        return True

    def serve(self, connection, repository):
        with paramiko.Transport(connection) as transport:
            transport.add_server_key(paramiko.ECDSAKey.generate())
            transport.start_server(server=self)
            channel = transport.accept(10)
            self.asked.wait(10)
            command = ["git", "upload-pack", repository]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            owner = {"user": repository.stat().st_uid, "env": {"PATH": PATH}}
            with subprocess.Popen(command, **pipes, **owner) as git:
                threading.Thread(target=self.feed, args=(channel, git), daemon=True).start()
                while data := git.stdout.read(65536):
                    channel.sendall(data)
            channel.send_exit_status(git.returncode)
            channel.close()
            transport.join(10)

    def feed(self, channel, git):
        while data := channel.recv(65536):
            git.stdin.write(data)


def test_s5_3_git_over_ssh(world):
    make_repository(world.box.home)
    world.serve(22, lambda client: GitServer().serve(client, world.box.home / "repository.git"))
    ssh = "GIT_SSH_COMMAND=ssh -o StrictHostKeyChecking=no"
    run(world, "--net", "a.test:22", "--env", ssh, "git", "clone", "git@a.test:repository.git")
    assert (world.box.work / "repository/file").read_text() == "hello\n"


@pytest.mark.users_in_turn
def test_s5_3_pip_install(world, site):
    (site / "simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile(site / "simple/tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "# hello\n")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    options = ["--index-url", "https://a.test/simple", "--cert", "ca.pem", "--target", "lib"]
    run(world, PYTHON, "-m", "pip", "install", *options, "tiny")
    assert (world.box.work / "lib/tiny.py").read_text() == "# hello\n"


@pytest.mark.users_in_turn
def test_s5_3_npm_install(world, site):
    npm = installed("npm")
    package = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(site / "tiny.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(json.dumps(package))
        archive.addfile(member, io.BytesIO(json.dumps(package).encode()))
    digest = hashlib.sha1((site / "tiny.tgz").read_bytes()).hexdigest()
    release = package | {"dist": {"tarball": "https://a.test/tiny.tgz", "shasum": digest}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
    (site / "tiny").write_text(json.dumps(listing))
    world.box.write("package.json", "{}")
    options = ["--registry=https://a.test", "--cafile=ca.pem", "--no-audit", "--no-update-notifier"]
    run(world, npm, "install", *options, "tiny")
    assert json.loads((world.box.work / "node_modules/tiny/package.json").read_text()) == package


def greeting(world, *args):
    world.serve(7, greet)
    result = world.box.run("--net", "a.test:7", *args).ok()
    assert denials(result) == {}
    return result.out


@pytest.mark.parametrize("compiler", ["cc", "musl-gcc"])
def test_s5_3_c_libraries(user_world, compiler):
    program = user_world.box.work / "lookup"
    flags = ["-pthread"] if compiler == "cc" else ["-static"]
    subprocess.run([installed(compiler), *flags, "-o", program, PROBES / "lookup.c"], check=True)
    assert greeting(user_world, program, "a.test", 7) == "hello\n"


def test_s5_3_c_ares(user_world):
    code = "dns.resolve4('a.test', (_, [address]) => net.connect(7, address).pipe(process.stdout))"
    assert greeting(user_world, "node", "-e", code) == "hello\n"


def test_s5_3_go(user_world):
    code = """
        package main
        import ("io"; "net"; "os")
        func main() {
            connection, err := net.Dial("tcp", "a.test:7")
            if err != nil { panic(err) }
            io.Copy(os.Stdout, connection)
        }
    """
    source = user_world.box.write("client.go", code)
    command = [installed("go", None), "build", source]
    subprocess.run(command, cwd=source.parent, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
    assert greeting(user_world, "./client") == "hello\n"


def test_s5_3_java(user_world):
    installed("javac")
    code = """
        class Client {
            public static void main(String[] words) throws Exception {
                new java.net.Socket("a.test", 7).getInputStream().transferTo(System.out);
            }
        }
    """
    user_world.box.write("Client.java", code)
    assert greeting(user_world, "--read", ".", "java", "Client.java") == "hello\n"


@pytest.mark.parametrize("shown", ["/", "/etc", "/etc/hosts", "/etc/resolv.conf", "no resolv.conf"])
def test_names_are_the_jails_own_when_the_hosts_files_are_granted(world, probe, shown):
    """The world's hosts file would give the true address, which is not granted."""
    if shown == "no resolv.conf":
        (world.box.root / "etc/resolv.conf").unlink()
        shown = "/etc"
    assert greeting(world, "--read", shown, probe("lookup"), "a.test", 7) == "hello\n"


def test_the_hosts_resolver_files_are_not_changed_through_their_covers(user_world):
    hosts = user_world.box.root / "etc/hosts"
    before = hosts.read_text()
    script = "echo x >>/etc/hosts; rm -f /etc/hosts; cat /etc/resolv.conf"
    result = user_world.box.sh(script, "--rw", "/etc", "--net", "a.test:7")
    assert (result.out, hosts.read_text()) == ("nameserver 127.0.0.1\n", before)
