"""A SoftHSM token and a swtpm, each in a scratch folder of one box."""

import functools
import json
import socket
import subprocess
from pathlib import Path

from harness import TIMEOUT, wait_until

SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"
PIN = "pin-of-the-tests"


@functools.cache
def stub(tools, name):
    source, library = Path(__file__).parent / "stubs" / f"{name}.c", tools / f"{name}.so"
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library, source, "-ldl"]
    subprocess.run(command, check=True, timeout=TIMEOUT)
    library.chmod(0o755)
    return library


def record(box):
    return json.loads((box.state / "key.json").read_text())


def edit_record(box, **members):
    (box.state / "key.json").write_text(json.dumps(record(box) | members))


def refused(box, *words):
    """A run is refused in these words, before its unit starts."""
    result = box.sh("echo started").expect(125)
    assert not result.out and PIN not in result.err
    assert all(word in result.err for word in words), result.err


def waiting_run(box):
    """A run whose unit has started, and ends when it is sent a line."""
    process = box.popen("sh", "-c", "echo ready; read line", stdin=subprocess.PIPE)
    assert process.line() == "ready\n"
    return process


class Token:
    def __init__(self, box, label="ci keys"):
        self.box, self.label = box, label
        self.folder = box.work / "hsm/tokens"
        self.folder.mkdir(parents=True)
        self.conf = box.write("hsm/softhsm2.conf", f"directories.tokendir = {self.folder}/\n")
        self.pin_file = box.write("hsm/pin", PIN + "\n", 0o600)
        self.env = {"SOFTHSM2_CONF": self.conf}
        self.options = ["--module", SOFTHSM, "--token", label, "--pin-file", self.pin_file]
        self.add(label)

    def add(self, label):
        pins = ["--pin", PIN, "--so-pin", "officer"]
        command = ["softhsm2-util", "--init-token", "--free", "--label", label, *pins]
        self.box.host(*command, env=self.env).ok()

    def key(self, verb, *options):
        """Only this command is told where SoftHSM's files are: runs must know from the record."""
        return self.box.joulebox("key", verb, *options or self.options, env=self.env)

    def tool(self, *args):
        login = ["--module", SOFTHSM, "--token-label", self.label, "--login", "--pin", PIN]
        return self.box.host("pkcs11-tool", *login, *args, env=self.env).ok().out


class Tpm:
    def __init__(self, box, name="tpm", state=None):
        self.box = box
        self.folder = box.work / name
        self.socket = self.folder / "socket"
        self.log = box.write(f"{name}/log")
        if state:
            box.write(f"{name}/tpm2-00.permall", state)
        self.options = ["--tpm", self.socket]
        self.start()

    def start(self):
        self.process = self.box.spawn(
            *["swtpm", "socket", "--tpm2", "--tpmstate", f"dir={self.folder}"],
            *["--server", f"type=unixio,path={self.socket}"],
            *["--ctrl", f"type=unixio,path={self.socket}.ctrl"],
            *["--flags", "not-need-init,startup-clear", "--log", f"file={self.log},level=20"],
        )
        wait_until(lambda: self._listens(self.socket) and self._listens(f"{self.socket}.ctrl"))

    def stop(self):
        self.process.terminate()
        self.process.finish()

    def key(self, verb, *options):
        return self.box.joulebox("key", verb, *options or self.options)

    def tool(self, name, *args):
        return self.box.host(f"tpm2_{name}", "--tcti", f"swtpm:path={self.socket}", *args).ok()

    def traffic(self):
        """Every command and answer so far, in hex."""
        return "".join(self.log.read_text().split()).lower()

    @staticmethod
    def _listens(path):
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(str(path)) == 0
