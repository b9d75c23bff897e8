"""`pip install` from a git URL gives the package and a working program."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from installed import AS_NOBODY, ROOT, main_job, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A repository of the working tree as it is, committed or not."""
    clone = tmp_path_factory.mktemp("clone")

    def unwanted(folder, names):
        return [name for name in names if Path(folder) == ROOT and name.startswith((".", "build"))]

    shutil.copytree(ROOT, clone, ignore=unwanted, dirs_exist_ok=True)
    shutil.copy(ROOT / ".gitignore", clone)
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "--all"], ["commit", "--message=All"]):
        run(*git, *command)
    return f"git+file://{clone}"


def pip(venv, *args, **options):
    return run(sys.executable, "-m", "pip", "--python", venv / "bin/python", *args, **options)


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()}


def test_install_move_use_and_uninstall(url, tmp_path):
    first, venv = tmp_path / "first", tmp_path / "moved here"
    run(sys.executable, "-m", "venv", "--without-pip", first)
    before = files_in(first)
    cache = tmp_path / "cache"
    pip(first, "install", "--no-cache-dir", url, env=os.environ | {"XDG_CACHE_HOME": str(cache)})
    shutil.rmtree(cache, ignore_errors=True)
    first.rename(venv)

    installed = json.loads(run("meson", "introspect", "--installed", ROOT / "build")).values()
    names = {path.name for path in files_in(venv)}
    wanted = {Path(path).name for path in installed if "/lib/sys" not in path}
    assert (wanted - {"man1"} | {"py.typed", "joulebox-run.1"}) - names == set()
    assert "joulebox-sensor.service" not in names  # root's services do not belong in a venv

    env = {"PATH": "/usr/bin:/bin", "JOULEBOX_HOME": tmp_path / "state", "HOME": tmp_path}
    shown = run(venv / "bin/python", ROOT / "examples/embed.py", env=env, cwd="/")
    assert "verified at S2" in shown
    main_job(f"{venv}/bin:/usr/bin:/bin")
    if os.getuid() == 0:
        with tempfile.TemporaryDirectory(dir="/tmp") as shared:  # pytest's folders are root's alone
            shutil.copytree(venv, shared, symlinks=True, dirs_exist_ok=True)
            main_job(f"{shared}/bin:/usr/bin:/bin", *AS_NOBODY)

    pip(venv, "uninstall", "--yes", "joulebox")
    assert files_in(venv) == before
    assert not list(venv.rglob("joulebox*"))


def test_a_missing_library_is_named(url, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    bare = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    said = pip(tmp_path, "install", "--no-cache-dir", url, env=bare, status=1)
    assert "libsodium-dev" in said
    assert "Traceback" not in said
