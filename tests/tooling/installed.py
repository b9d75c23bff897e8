"""What any installed copy of joulebox must be able to do, away from the checkout."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

# The module is (module (func (export "_start"))). Nothing is looked up or connected to.
MAIN_JOB = r"""
set -eux
work=$(mktemp -d /tmp/joulebox-job.XXXXXX)
trap 'rm -rf "$work"' EXIT
cd "$work"
export HOME="$work" JOULEBOX_HOME="$work/state"
echo granted >granted
echo private >private

joulebox run --read granted --bundle allowed.json -- cat "$work/granted" >output
cmp granted output
joulebox verify allowed.json --min-tier S2 --require-completed --stdout output
joulebox verify allowed.json --stdout private && exit 1

joulebox run --read granted --bundle denied.json -- cat "$work/private" >output && exit 1
test ! -s output
joulebox verify denied.json --min-tier S2 --stdout output
joulebox log verify

echo not-a-real-secret | joulebox secret set api --for localhost:9
joulebox run --net localhost:9 --credential api true
joulebox run --net name.invalid:9 true
joulebox run --kv app/ true
printf '\0asm\1\0\0\0\1\4\1\140\0\0\3\2\1\0\7\n\1\6_start\0\0\n\4\1\2\0\13' >empty.wasm
joulebox run empty.wasm
joulebox conformance
"""


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def main_job(path, *launcher):
    """Runs it with the joulebox that is on `path`, behind the words of `launcher`."""
    said = run(*launcher, "env", "-i", f"PATH={path}", "sh", "-c", MAIN_JOB, cwd="/")
    assert "valid: completed at S2" in said
    assert "valid: failed (exit 1) at S2" in said
