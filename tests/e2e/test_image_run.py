"""joulebox run --environment (§14): the image in place of the system, beside the user's grants."""

import base64
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from api_server import SECRET, grant, serving
from builds import build, statement_of
from evidence import content_id, profile_id
from harness import PATH
from images import BUSYBOX, Project, base, entry, folder, link
from mcp_client import Client

OWN_BUSYBOX = BUSYBOX.read_bytes() + b"\0"
GIT = "registry.example/features/git"


def with_libraries(name):
    """The entries for one of the host's dynamic programs, as /opt/bin/NAME."""
    program = shutil.which(name, path=PATH)
    needed = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    paths = {f"opt/bin/{name}": program} | {path[1:]: path for path in re.findall(r"/\S+", needed)}
    return [entry(at, Path(path).read_bytes(), 0o755) for at, path in paths.items()]


def test_s14_the_unit_runs_in_the_image_and_the_evidence_says_so(box):
    project = Project(box)
    result = project.sh("cat /etc/os-release; ls /usr; cat /etc/passwd; touch /tmp/a ~/b").ok()
    assert result.out.startswith("ID=sample\nbin\nuser:x:")
    assert result.unit["environment"] == box.joulebox("manifest", ".", "--json").ok().json["id"]
    assert result.unit["image_id"] == content_id(OWN_BUSYBOX)
    assert result.unit["grants"]["storage"]["read"] == []
    profile, mechanism = project.profile(), result.attestation["mechanism"]
    assert profile["image"]["digest"] == project.digest and profile["storage"] == {}
    assert profile_id(mechanism["runtime"], profile, []) == mechanism["profile_id"]
    box.joulebox("verify", "last").ok()
    assert f"environment {result.unit['environment']}" in box.joulebox("show", "last").ok().out
    planned = box.joulebox("plan", "--json", "--environment", ".", "sh").ok().json
    assert planned["profile"] == profile
    assert "environment" not in box.run("true").ok().unit


@pytest.mark.parametrize(
    "grants", [[], ["--read", "*.txt", "--write", "out"]], ids=["plain", "sifted"]
)
def test_s14_the_image_cannot_be_changed(box, grants):
    project = Project(box, entry("opt/file", "sound", 0o666))
    attempts = ["echo x >/opt/file", "touch /opt/new", "touch /etc/new", "rm /opt/file"]
    attempts += ["chmod 0 /opt/file", "touch /opt/file", "echo x >>/etc/os-release"]
    script = "".join(f"if ({each}); then exit 9; fi; " for each in attempts) + "cat /opt/file"
    assert project.sh(script, *grants).ok().out == "sound"


def test_s14_the_program_its_interpreter_and_its_loader_are_the_images(user_box):
    script = entry("opt/bin/greet", "#!/opt/bin/dash\necho hello\n", 0o755)
    orphan = entry("opt/bin/orphan", "#!/usr/bin/python3\n", 0o755)
    project = Project(user_box, *with_libraries("dash"), script, orphan, Env=["PATH=/opt/bin:/bin"])
    assert project.run("greet").ok().out == "hello\n"
    user_box.write("own", "#!/bin/sh\ncat /etc/os-release\n", 0o755)
    assert project.run("./own").ok().out == "ID=sample\n"
    assert "not found in the environment's PATH" in project.run("python3").expect(127).err
    assert "no such program" in project.run("/usr/bin/python3").expect(127).err
    project.run("--cwd", "/", "/usr/bin/python3").expect(127)
    assert "neither in the image nor granted" in project.run("orphan").expect(126).err
    assert "not executable" in project.run("/etc/os-release").expect(126).err


def test_s14_no_link_in_an_image_leads_to_a_file_that_is_not_granted(user_box):
    private = user_box.write(user_box.home / "private", "#!/bin/sh\necho secret\n", 0o755)
    script = entry("usr/bin/by-line", f"#!{private}\n", 0o755)
    project = Project(user_box, link("usr/bin/by-link", private), script)
    project.run("by-link").expect(127)
    project.run("/usr/bin/by-link").expect(127)
    project.run("by-line").expect(126)
    assert project.run("--read", private, "by-link").ok().out == "secret\n"


def test_s5_2_storage_grants_hold_beside_an_image(storage_box):
    box = storage_box
    project = Project(box, entry("var/beside", "image\n"))
    box.write("data.txt", "data\n")
    box.write(".env", "secret\n")
    script = "cat data.txt /var/beside; echo made >out; ! cat .env"
    result = project.sh(script, "--rw", ".", "--deny", ".env").ok()
    assert result.out == "data\nimage\n" and (box.work / "out").read_text() == "made\n"
    script = "cat /opt/w/data.txt; ! cat out && ! touch data.txt"
    assert project.sh(script, "--read", "*.txt", "--mount", ".:/opt/w").ok().out == "data\n"
    assert project.sh("ls -A; ! cat data.txt").ok().out == ""


def test_s1_2_what_cannot_be_kept_exactly_beside_an_image_is_refused(user_box):
    project = Project(user_box, link("var/app", "/opt"))
    user_box.write("a.wasm", b"\0asm\1\0\0\0")
    for options, words in [
        (["--read", "/usr"], "the host's /usr over the image's"),
        (["--read", "/"], "the host's / over the image's"),
        (["--deny", "/usr/bin/busybox"], "would keep nothing back"),
        (["--deny", "/var/app/secret"], "would keep nothing back"),
        (["--read", ".", "--mount", ".:/bin/sub"], "has a link at /bin"),
        (["--tier", "S0"], "use --tier S1"),
        (["--tier", "S6"], "use --tier S5"),
        (["--device", "Gpu"], "the host's drivers"),
        (["--environment", "."], "one environment"),
    ]:
        assert words in project.refusal(*options)
    assert "drop --environment" in project.run("a.wasm").expect(125).err
    assert project.run("--tier", "S1", "cat", "/etc/os-release").ok().out == "ID=sample\n"


def test_s14_a_grant_beyond_a_link_of_the_image_is_refused(user_box):
    project = Project(user_box, link("var/tmp", "/opt"))
    assert "has a link at /var/tmp" in project.refusal("--rw", ".", "--cwd", "/")
    project.sh("true", "--cwd", "/").ok()


def test_s5_5_lists_of_programs_mean_the_images_files(box):
    tools = [entry(f"opt/{name}/cat", OWN_BUSYBOX + name.encode(), 0o755) for name in "ab"]
    project = Project(box, *tools, entry("usr/bin/echo", OWN_BUSYBOX + b"e", 0o755))
    script = "/opt/a/cat /etc/os-release; ! /opt/b/cat /etc/os-release"
    allowed = project.sh(script, "--allow-exec", "/opt/a/cat").ok()
    assert allowed.unit["grants"]["process"]["allow_hashes"] == [content_id(OWN_BUSYBOX + b"a")]
    assert allowed.report["denials"][0]["allow_with"] == "--allow-exec /opt/b/cat"
    assert allowed.out == project.sh(script, "--deny-exec", "/opt/b/cat").ok().out == "ID=sample\n"
    assert project.sh("/bin/echo hi; ! /opt/a/cat", "--allow-exec", "echo").ok().out == "hi\n"
    assert "no such file" in project.refusal("--deny-exec", "/usr/bin/python3")


def test_s5_3_a_credential_is_injected_whatever_the_image_says_of_roots(user_box, authority):
    roots = entry("etc/ssl/certs/ca-certificates.crt", "stale")
    variables = ["PATH=/opt/bin:/bin", "SSL_CERT_FILE=/none"]
    project = Project(user_box, *with_libraries("openssl"), roots, Env=variables)
    with serving(authority) as server:
        server.files["/a"] = b"let in"
        endpoint = f"localhost:{server.server_address[1]}"
        script = (
            "if grep stale /etc/ssl/certs/*; then exit; fi; "
            "printf 'GET /a HTTP/1.1\\r\\nHost: %s\\r\\nConnection: close\\r\\n\\r\\n' $AT | "
            "openssl s_client -quiet -verify_return_error -connect $AT"
        )
        options = grant(user_box, authority, endpoint)
        result = project.sh(script, "--env", f"AT={endpoint}", *options)
        assert result.out.endswith("let in") and SECRET not in result.out, result
        ungranted = project.sh(script.partition("fi; ")[2], "--env", f"AT={endpoint}")
        assert ungranted.status and len(server.requests) == 1


def test_an_image_chooses_no_name_server(user_box):
    project = Project(user_box, entry("etc/resolv.conf", "nameserver 127.0.0.9\n"))
    for options in [], ["--net", "localhost:1"]:
        assert "127.0.0.9" not in project.sh("cat /etc/resolv.conf || :", *options).ok().out


def test_explain_names_the_hosts_files_and_never_its_system(user_box):
    project = Project(user_box)
    data = user_box.write("data.txt", "data\n")
    script = "cat /usr/bin/python3 /etc/services data.txt || :"
    denials = project.sh(script, "--save-grants", "../grants.json").ok().report["denials"]
    assert [denial["allow_with"] for denial in denials] == [f"--read {data}"]
    assert project.sh(script, "--grants", "../grants.json").ok().out == "data\n"


def test_s14_variables_are_layered_and_the_hosts_need_a_grant(user_box):
    variables = ["PATH=/bin", "A=image", "B=image", "GONE=image", "HOME=/root"]
    project = Project(user_box, Env=variables)
    remote = {"PATH": "${containerEnv:PATH}:/opt", "GONE": None, "C": "${containerEnv:KEY}!"}
    remote |= {"D": "${localEnv:OTHER:usual} ${localWorkspaceFolderBasename} ${x}", "E": "file"}
    project.declare(containerEnv={"B": "file", "KEY": "k-${localEnv:TOKEN}"}, remoteEnv=remote)
    user_box.env |= {"TOKEN": "hunter2", "OTHER": "unseen"}
    assert "add --env TOKEN" in project.refusal()
    assert not project.cached()
    result = project.run("--env", "TOKEN", "--env", "E=mine", "env").ok()
    seen = dict(line.split("=", 1) for line in result.out.splitlines())
    wanted = {"A": "image", "B": "file", "KEY": "k-hunter2", "C": "k-hunter2!", "E": "mine"}
    wanted |= {"D": "usual work ${x}", "PATH": "/bin:/opt", "HOME": "/home/user", "GONE": None}
    assert {name: seen.get(name) for name in wanted} == wanted
    assert result.unit["entrypoint"]["passed"] == ["C", "KEY", "TOKEN"]
    assert "hunter2" not in json.dumps(result.bundle)


def test_s14_a_variable_that_is_not_set_takes_its_default(user_box):
    project = Project(user_box)
    remote = {"PATH": "${containerEnv:PATH}:/opt", "KEPT": "file"}
    remote["ALL"] = "${localEnv:KEPT:usual} <${localEnv:KEPT}>"
    project.declare(remoteEnv=remote)
    result = project.sh("echo $KEPT $ALL $PATH", "--env", "KEPT").ok()
    assert result.out.startswith("file usual <> /usr/local/sbin:")
    assert result.out.endswith(":/bin:/opt\n")


def test_variables_that_multiply_are_refused(user_box):
    project = Project(user_box, Env=["BIG=" + "x" * 100_000])
    project.declare(containerEnv={f"V{n}": "${containerEnv:BIG}" for n in range(3)})
    project.sh("true").ok()
    project.declare(containerEnv={f"V{n}": "${containerEnv:BIG}" for n in range(1000)})
    assert "more than 1 MiB" in project.refusal()
    project.layout.tag(project.layout.image(base(), Env=["BIG=" + "x" * 200_000]))
    assert "BIG comes to more than 128 KiB" in project.refusal()


def test_s14_no_declared_mount_is_dropped_or_tells_a_passed_value(user_box):
    project = Project(user_box)
    user_box.write("a/file")
    user_box.write("b/file")
    for mounts, words in [
        (["type=bind,src=a,dst=/in", "type=bind,src=b,dst=/in/"], "overlaps the mount at /in"),
        (["type=tmpfs,dst=/tmp,readonly"], "remove readonly"),
        (["type=bind,src=a,dst=${other}"], "an absolute path"),
        (["type=bind,src=${localEnv:TOKEN},dst=/in"], "${localEnv:TOKEN} is not a folder"),
    ]:
        project.declare(mounts=mounts)
        said = project.refusal("--read", ".", "--env", "TOKEN", env={"TOKEN": "hunter2"})
        assert words in said and "hunter2" not in said


def test_s14_mounts_need_a_grant(user_box):
    project = Project(user_box, folder("opt/data"), entry("opt/data/covered"))
    data = user_box.write("data/file", "data\n").parent
    bind = "type=bind,source=${localWorkspaceFolder}/data,target=/opt/data,readonly"
    project.declare(mounts=[bind, "type=tmpfs,target=/tmp"])
    assert f"add --read {data}" in project.refusal()
    assert f"--deny-write {data}" in project.refusal("--rw", ".")
    assert f"--deny-write {data}" in project.refusal("--read", ".", "--write", "data/file")
    for options in ["--read", "data"], ["--rw", ".", "--deny-write", "data"]:
        result = project.sh("ls /opt/data; ! touch /opt/data/file", *options).ok()
        assert result.out == "file\n"
        assert result.unit["entrypoint"]["mounts"] == {"/opt/data": str(data)}
    project.declare(mounts=["type=bind,source=data,target=/${localEnv:AT}"])
    assert "NAME=VALUE" in project.refusal("--read", "data", "--env", "AT", env={"AT": "in"})
    project.sh("cat /in/file", "--read", "data", "--env", "AT=in").ok()
    project.declare(mounts=[{"type": "volume", "source": "cache", "target": "/cache"}])
    assert "--mount DIR:/cache" in project.refusal()
    project.sh("touch /cache/new", "--rw", "data", "--mount", "data:/cache").ok()
    assert (data / "new").exists()


def test_s14_a_feature_that_the_image_lacks_is_refused(user_box):
    built = [{"id": f"{GIT}:1"}, {"remoteUser": "x"}, {"id": "engine:2", "privileged": True}]
    project = Project(user_box, Labels={"devcontainer.metadata": json.dumps(built)})
    for present in f"{GIT}:1", GIT.upper():
        project.declare(features={present: {}})
        project.sh("true").ok()
    project.declare(features={f"{GIT}:1": "3"})
    assert "options, so they are not checked" in project.sh("true", quiet=False).ok().err
    project.declare(features={f"{GIT}:1": {}, f"{GIT}:2": {}, GIT[:-1]: {}})
    assert f"lacks {GIT[:-1]}, {GIT}:2." in project.refusal()
    project.declare(features={"engine:2": {}})
    assert "privileged" in project.refusal()
    project.declare(postCreateCommand="make")
    assert "postCreateCommand" in project.refusal()


def test_s11_an_mcp_server_runs_every_call_in_its_environment(user_box):
    Project(user_box)
    data = user_box.write("data", "data\n")
    client = Client(user_box, "--environment", ".", "--read", ".")
    reply = client.sh("cat /etc/os-release given; echo x >made", files={"given": "given\n"}).ok()
    assert reply["stdout"] == "ID=sample\ngiven\n" and reply.grants["storage"]["read"] == []
    assert client.run("cat", data).failed
    asked = {"storage": {"read": [str(data)]}}
    assert client.run("cat", data, grants=asked).ok()["stdout"] == "data\n"


def test_s12_a_builds_steps_run_in_the_environment_and_its_provenance_names_it(user_box):
    Project(user_box)
    receipt = build(user_box, ["cat /etc/os-release >out"], "--environment", ".").ok().json
    assert (user_box.work / "out").read_text() == "ID=sample\n"
    envelope = user_box.joulebox("build", "export", "--provenance").ok().json
    statement = json.loads(base64.b64decode(envelope["payload"]))
    assert statement == statement_of(receipt)
    needs = statement["predicate"]["buildDefinition"]["resolvedDependencies"]
    assert needs[-1]["name"] == "environment of step 1"


@pytest.mark.slow
def test_s14_a_guest_runs_in_the_image_and_its_monitor_loads_nothing_of_it(guest_box, probe):
    library = probe("preloaded", "-shared", "-fPIC")
    planted = [
        entry("opt/end.so", library.read_bytes(), 0o755),
        entry("etc/ld.so.preload", "/opt/end.so\n"),
    ]
    project = Project(
        guest_box, *planted, *with_libraries("dash"), entry("opt/cat", OWN_BUSYBOX + b"a", 0o755)
    )
    project.run("/opt/bin/dash", "-c", ":").expect(77)
    options = "--tier", "S5", "--allow-emulation", "--rw", ".", "--deny-exec", "/opt/cat"
    script = "cat /etc/os-release >out; ! touch /opt/new && ! /opt/cat /etc/os-release"
    result = project.sh(script, *options, timeout=400).ok()
    assert (guest_box.work / "out").read_text() == "ID=sample\n" and not result.out
    assert result.attestation["tier"] == "S5" and "environment" in result.unit
    assert project.profile()["image"]["digest"] == project.digest
