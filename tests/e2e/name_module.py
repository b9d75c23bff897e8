"""A name service that is only probes/name_module.c, and so asks no server."""

import subprocess
from pathlib import Path

from harness import TIMEOUT

SCRIPT = """
for name in nsswitch.conf passwd; do mount --bind "$0/$name" "/etc/$name" || exit; done
mount --bind "$0/module.so" "$(cc -print-file-name=libnss_compat.so.2)" && exec "$@"
"""


def with_name_module(box, passwd=""):
    """Words to put before a command. It then runs as user 0, and `passwd` is its /etc/passwd."""
    folder = box.root / "name-service"
    box.write(folder / "nsswitch.conf", "hosts: compat\npasswd: compat\n")
    box.write(folder / "passwd", passwd)
    source = Path(__file__).parent / "probes/name_module.c"
    command = ["cc", "-shared", "-fPIC", "-o", folder / "module.so", source]
    subprocess.run(command, check=True, timeout=TIMEOUT)
    return ["unshare", "-Urm", "sh", "-c", SCRIPT, folder]
