"""Fixtures for the tests that drive the built program: $JOULEBOX, or else build/joulebox."""

import contextlib
import functools
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("evidence", "files", "harness", "mcp_client", "model", "world")
pytest.register_assert_rewrite("durables", "fleets", "surface", "tee_verifier")

import cases  # noqa: E402
from api_server import Authority, serving  # noqa: E402
from guest_host import host_file  # noqa: E402
from harness import REPOSITORY, TIER, TIMEOUT, Box  # noqa: E402
from wasm import compiled  # noqa: E402
from world import World, make_certificate  # noqa: E402

ORDINARY_UID = 54321
USERS = {"root": 0, "user": ORDINARY_UID} if os.geteuid() == 0 else {"user": os.geteuid()}
SANITIZER_OPTIONS = {
    name: os.environ[name] for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS") if name in os.environ
}


def pytest_configure():
    """A background job ignores these, and so would every program that a test signals."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(items):
    """Marks before `-m` selects, and samples after it. A sample is drawn from both users' cases."""
    if "TEST_CASES" not in os.environ and len(USERS) > 1:
        cases.mark_repeats_slow(items)
    yield
    items[:] = cases.sample(items, int(os.environ.get("TEST_CASES", "0")))


@contextlib.contextmanager
def scratch_folder(parent):
    """Not pytest's tmp_path, which another user cannot enter.

    Its name turns up in output that tests search, so the random part spells no number and no word.
    """
    letters = "".join(secrets.choice("jqxzJQXZ") for _ in range(12))
    folder = Path(parent, f"joulebox-test-{letters}").resolve()
    folder.mkdir()
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        # Unlike rmtree, this also clears away what a test made unreadable.
        with tempfile.TemporaryDirectory(dir=parent) as doomed:
            folder.rename(doomed)


@pytest.fixture(scope="session")
def tools():
    """A folder for programs that every user may run."""
    with scratch_folder("/var/tmp") as folder:
        yield folder


@pytest.fixture(scope="session")
def binary(tools):
    built = Path(os.environ.get("JOULEBOX", REPOSITORY / "build/joulebox"))
    if not built.is_file():
        pytest.fail(f"{built} is missing: run make, or set JOULEBOX", pytrace=False)
    for helper in filter(
        Path.is_file, [*built.parent.glob("joulebox-*"), *built.parent.glob("*.so")]
    ):
        Path(shutil.copyfile(helper, tools / helper.name)).chmod(0o755)
    copy = Path(shutil.copyfile(built, tools / "joulebox"))
    copy.chmod(0o755)
    return copy


@pytest.fixture(scope="session")
def probe(tools):
    """probe(NAME, *FLAGS) compiles probes/NAME.c, once, and gives the program's path."""

    @functools.cache
    def build(name, *flags):
        source = Path(__file__).parent / "probes" / f"{name}.c"
        program = tools / "".join([name, *flags])
        command = ["cc", "-O1", "-D_GNU_SOURCE", "-pthread", "-o", program, source, *flags]
        subprocess.run(command, check=True, timeout=TIMEOUT)
        program.chmod(0o755)
        return program

    return build


@pytest.fixture
def tool(tools):
    """guests/tool.c, as WebAssembly."""
    return compiled(tools, "tool")


@pytest.fixture(params=USERS)
def uid(request):
    """Whoever runs the tests and, when that is root, an ordinary user too."""
    return USERS[request.param]


@pytest.fixture
def make_box(binary):
    """make_box(uid, parent, **variables) gives a further Box, which is cleared away afterwards."""
    with contextlib.ExitStack() as stack:

        def make(uid=USERS["user"], parent="/var/tmp", **variables):
            root = stack.enter_context(scratch_folder(parent))
            if TIER != "S2":
                variables = {"JOULEBOX_CONFIG": host_file(binary, uid)} | variables
            box = Box(binary, root, uid, SANITIZER_OPTIONS | variables)
            return stack.enter_context(contextlib.closing(box))

        yield make


@pytest.fixture
def box(make_box, uid):
    return make_box(uid)


@pytest.fixture
def user_box(make_box):
    """One box, for what does not depend on who runs it."""
    return make_box()


@pytest.fixture
def guest_box(make_box, binary, uid):
    """A box that can run at S5."""
    return make_box(uid, JOULEBOX_CONFIG=host_file(binary, uid))


@pytest.fixture(params=["host-cgroups", "no-cgroups"])
def limits_box(request, make_box, uid):
    """A box on each kind of host: with the cgroups that this one offers, and with none."""
    return make_box(uid, **{"JOULEBOX_CGROUP": "none"} if request.param == "no-cgroups" else {})


@pytest.fixture(params=["/tmp", "/var/tmp"], ids=["tmp", "var-tmp"])
def storage_box(request, make_box, uid):
    """A box in each kind of place: under /tmp, which is private in the jail, and elsewhere."""
    return make_box(uid, request.param)


@pytest.fixture(scope="session")
def authority(tools):
    """The operator's private CA."""
    return Authority(tools / "operator")


@pytest.fixture
def api(authority):
    """An HTTPS server that has a certificate from it, and wants api_server.SECRET."""
    with serving(authority) as server:
        yield server


@pytest.fixture(scope="session")
def certificate(tools):
    return make_certificate(tools)


@pytest.fixture
def world(box, certificate):
    """A box in a network of its own."""
    with contextlib.closing(World(box, certificate)) as made:
        yield made


@pytest.fixture
def user_world(user_box, certificate):
    with contextlib.closing(World(user_box, certificate)) as made:
        yield made
