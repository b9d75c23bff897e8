"""How the image of an environment is fetched, checked, unpacked and cached (§14)."""

import contextlib
import http.server
import json
import os
import shutil
import stat
import subprocess
import tarfile
import threading

import pytest
from images import Project, base, entry, folder, layer, link, registry

CAPABILITY = "\1\0\0\2\0\x20" + "\0" * 14  # cap_net_raw=ep


def test_s14_a_pin_is_kept_and_works_offline_while_a_tag_moves(user_box):
    project = Project(user_box, entry("opt/version", "one"))
    assert project.sh("cat /opt/version").ok().out == "one"
    moved = project.layout.tag(project.layout.image(base(), layer(entry("opt/version", "two"))))
    assert project.sh("cat /opt/version").ok().out == "two"
    assert project.profile()["image"]["digest"] == moved
    shutil.rmtree(project.layout.path)
    assert project.sh("cat /opt/version").ok().out == "two"
    project.declare(image=f"oci:../../layout:1@{project.digest}")
    assert project.sh("cat /opt/version").ok().out == "one"


@pytest.mark.parametrize("part", ["manifest", "config", "layer"])
def test_s14_a_part_that_does_not_have_its_digest_is_refused(user_box, part):
    project = Project(user_box, entry("opt/version", "one"))
    manifest = json.loads(project.layout.blob(project.digest).read_bytes())
    parts = {"manifest": {"digest": project.digest}, "config": manifest["config"]}
    blob = project.layout.blob(parts.get(part, manifest["layers"][1])["digest"])
    sound = blob.read_bytes()
    blob.write_bytes(sound.replace(b"one", b"two").replace(b": ", b":\t"))
    assert "digest" in project.refusal().lower() and not project.cached()
    blob.write_bytes(sound)
    project.sh("true").ok()


@pytest.mark.users_in_turn
def test_s14_a_registry_serves_tags_pins_and_dockers_format(box):
    project = Project(box)
    layout = project.layout
    foreign = layout.image(layer(entry("opt/version", "foreign")), architecture="s390x")
    layout.tag(layout.index(foreign, layout.image(base(), layer(entry("opt/version", "one")))))
    with registry(box.root / "registry") as address:
        name = f"{address}/tools:1"
        pin = layout.push(name)
        project.declare(image=name)
        assert project.sh("cat /opt/version").ok().out == "one"
        assert project.profile()["image"]["digest"] == pin
        layout.tag(layout.image(base(), layer(entry("opt/version", "two"))))
        layout.push(name, "--format", "v2s2")
        assert project.sh("cat /opt/version").ok().out == "one"
        assert project.sh("cat /opt/version", "--pull").ok().out == "two"
        project.declare(image=f"{name}@sha256:{'0' * 64}")
        assert "manifest unknown" in project.refusal()
    project.declare(image=name)
    assert project.sh("cat /opt/version").ok().out == "two"
    assert "skopeo cannot fetch it" in project.refusal("--pull")
    project.declare(image=f"{name}@{pin}")
    assert project.sh("cat /opt/version").ok().out == "one"


def test_s14_hostile_layers_do_no_harm(box):
    victim = box.write("victim/kept", "sound").parent
    project = Project(box)
    first = layer(
        link("opt/out", victim),
        link("opt/up", "../" * 9),
        entry("opt/gone"),
        entry("opt/opaque/old"),
    )
    second = layer(
        entry("opt/out/planted", "x"),
        entry("opt/out/.wh.kept"),
        entry(f"opt/up{victim}/climbed", "x"),
        entry(f"../../../../../../..{victim}/dotted", "x"),
        entry("opt/.wh.gone"),
        entry("opt/opaque/.wh..wh..opq"),
        entry("opt/opaque/new"),
        entry("opt/set-id", mode=0o6777),
        entry("opt/null", mode=0o666, kind=tarfile.CHRTYPE, devmajor=1, devminor=3),
        entry("opt/pipe", mode=0o666, kind=tarfile.FIFOTYPE),
        entry("opt/capable", pax_headers={"SCHILY.xattr.security.capability": CAPABILITY}),
        folder("opt/shared", 0o3777),
        folder("opt/closed", 0),
        entry("opt/closed/inner", "readable", 0),
        link("proc", victim),
        link("home", victim),
    )
    project.layout.tag(project.layout.image(base(), first, second))
    script = "ls /opt/opaque; cat /opt/closed/inner; test ! -e /opt/gone; touch ~/a"
    script += "; test -e /proc/self; test -x /opt/set-id"
    assert project.sh(script, "--cwd", "/").ok().out == "new\nreadable"
    assert [(path.name, path.read_text()) for path in victim.iterdir()] == [("kept", "sound")]
    assert "security.capability" not in os.listxattr(project.cached()[0] / "tree/opt/capable")
    for parent, folders, files in os.walk(project.cached()[0] / "tree"):
        for name in folders + files:
            mode = os.lstat(os.path.join(parent, name)).st_mode
            assert stat.S_ISLNK(mode) or mode in (0o40755, 0o100755, 0o100644), name


def test_s14_a_hard_link_reaches_no_file_of_the_hosts(box):
    box.run("true").ok()
    key = box.state / "key.json"
    project = Project(box, link("opt/key", key, tarfile.LNKTYPE))
    assert "cannot unpack it" in project.refusal()
    assert key.stat().st_nlink == 1 and os.listdir(box.state / "images-1") == []


def test_a_tree_that_is_too_deep_is_refused_and_cleared_away(user_box):
    project = Project(user_box, entry("d/" * 140 + "file"))
    assert "more than 128 deep" in project.refusal()
    assert os.listdir(user_box.state / "images-1") == []


def test_what_cannot_be_fetched_safely_is_refused_before_it_is(user_box):
    project = Project(user_box)
    layout = project.layout
    long_s = "url\u017f"

    def with_layer(**members):
        return layout.image(base(), edit=lambda manifest: manifest["layers"][0].update(members))

    for image, words in [
        (with_layer(urls=[f"file://{user_box.root}/none"]), "a URL of the image's choice"),
        (with_layer(URLs=[f"file://{user_box.root}/none"]), "may take for another"),
        (with_layer(**{long_s: [f"file://{user_box.root}/none"]}), "may take for another"),
        (layout.image(base(), edit=lambda each: each.update(Layers=[])), "may take for another"),
        (with_layer(digest="sha256:../../key.json"), "not a SHA-256 digest"),
        (with_layer(size=1 << 40), "raise JOULEBOX_IMAGE_CACHE"),
        (with_layer(mediaType="application/vnd.oci.image.layer.v1.tar+zstd"), "not tar or gzip"),
        (layout.image(base(), base(), edit=lambda each: each["layers"].pop()), "configuration 2"),
        (layout.image(base(), architecture="s390x"), "it is for linux/s390x"),
        (layout.index(layout.image(base(), architecture="s390x")), "has no image for linux/"),
    ]:
        layout.tag(image)
        assert words in project.refusal()
    for reference, words in [
        ("oci:../../layout:2", 'no tag "2"'),
        ("oci:absent", "index.json"),
        ("oci:../../layout:${templateOption:variant}", "write it out"),
        ("oci:../../layout@sha256:12", "64 lower-case hex"),
    ]:
        project.declare(image=reference)
        assert words in project.refusal()


def test_a_blob_that_is_no_file_holds_up_no_fetch(user_box):
    project = Project(user_box)
    manifest = json.loads(project.layout.blob(project.digest).read_bytes())
    blob = project.layout.blob(manifest["layers"][1]["digest"])
    blob.unlink()
    os.mkfifo(blob)
    assert "is not a file" in project.refusal()


def test_a_registry_that_serves_more_than_it_declared_is_cut_off(user_box):
    project = Project(user_box)
    manifest = json.loads(project.layout.blob(project.digest).read_bytes())
    overlong = manifest["layers"][1]["digest"]
    over = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            digest = self.path.rpartition("/")[2]
            self.send_response(200)
            self.send_header("Content-Type", manifest["mediaType"])
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                if digest == overlong:
                    self.wfile.write(bytes(32 << 20))
                    over.wait()
                elif digest:
                    self.wfile.write(project.layout.blob(digest).read_bytes())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            project.declare(image=f"127.0.0.1:{server.server_port}/tools@{project.digest}")
            assert "more was served" in project.refusal()
        finally:
            over.set()
            server.shutdown()
    assert os.listdir(user_box.state / "images-1") == []


def test_no_image_is_evicted_for_one_that_would_not_fit_anyway(user_box):
    project = Project(user_box)
    holder = user_box.popen(
        "--environment", ".", "sh", "-c", "echo up; read a", stdin=subprocess.PIPE
    )
    assert holder.line() == "up\n"
    size = int((project.cached()[0] / "size").read_text())
    project.layout.tag(project.layout.image(layer(entry("small"))))
    project.run("/small").expect(126)
    before = project.cached()
    user_box.env["JOULEBOX_IMAGE_CACHE"] = str(size * 3 // 2)
    project.layout.tag(project.layout.image(base(), layer(entry("opt/more"))))
    assert "beside the images in use" in project.refusal()
    holder.finish(b"\n").ok()
    assert project.cached() == before and len(before) == 2


def test_the_cache_evicts_the_least_used_but_none_in_use(user_box):
    project = Project(user_box)
    project.sh("true").ok()
    (first,) = project.cached()
    size = int((first / "size").read_text())
    user_box.env["JOULEBOX_IMAGE_CACHE"] = str(size * 3 // 2)
    holder = user_box.popen(
        "--environment", ".", "sh", "-c", "echo up; read a", stdin=subprocess.PIPE
    )
    assert holder.line() == "up\n"
    project.layout.tag(project.layout.image(base(), layer(entry("opt/more"))))
    assert "beside the images in use" in project.refusal()
    holder.finish(b"\n").ok()
    project.sh("test -e /opt/more").ok()
    assert len(project.cached()) == 1 and not first.exists()
    many = layer(*(entry(f"opt/{number}") for number in range(size // 4096)))
    project.layout.tag(project.layout.image(base(), many))
    assert "it unpacks to" in project.refusal()


def test_runs_that_start_together_share_one_entry_after_a_killed_fetch(user_box):
    project = Project(user_box)
    user_box.run("true").ok()
    (user_box.state / "images-1").mkdir(0o700)
    user_box.write(user_box.state / "images-1/draft/out/tree/half")
    runs = [user_box.popen("--environment", ".", "cat", "/etc/os-release") for _ in range(3)]
    assert [run.finish().ok().out for run in runs] == ["ID=sample\n"] * 3
    assert len(project.cached()) == 1 and not (user_box.state / "images-1/draft").exists()
