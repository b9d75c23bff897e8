"""A WebAssembly module runs under the grants, limits and evidence of a native unit."""

import json
import re
import signal

import evidence
import pytest
from api_server import grant, serving
from wasm import EACCES, EFAULT, ENOTCAPABLE, EPERM, assembled, command, compiled
from world import denials, read_all

COMPUTE = {"energy_budget_uj": 10**12, "cpu_time_ms": 60000, "memory_bytes": 2**28}


def test_s7_9_a_module_is_sealed_with_its_engine_and_without_the_system_or_exec(box, tool):
    result = box.run(tool).ok()
    assert (result.out, result.attestation["tier"]) == ("hello\n", "S2")
    evidence.verify(result.bundle, box.joulebox("key", "show").out.strip())
    assert result.unit["image_id"] == evidence.content_id(tool.read_bytes())
    assert result.unit["grants"]["storage"]["read"] == [str(tool)]
    assert result.unit["grants"]["process"] == {"exec": False, "max_processes": 0, "programs": []}
    mechanism = result.attestation["mechanism"]
    assert re.match(r"wasmtime/\d+\.\d+\.\d+\+joulebox\.", mechanism["runtime"])
    plan = box.joulebox("plan", "--json", tool).ok().json
    assert (plan["mechanism"], plan["grants"]) == (mechanism, result.unit["grants"])
    assert plan["profile"]["engine"]["features"] == ["clock", "random"]


def test_it_gets_its_arguments_streams_and_only_the_named_variables(user_box, tool):
    box = user_box
    box.write("t.wasm", tool.read_bytes())
    box.write("plain", tool.read_bytes())
    assert box.run("t.wasm", "args", "a b", "").ok().out == "t.wasm\nargs\na b\n\n"
    options = ["--env", "LD_DEBUG=all", "--env", "PASSED", "./plain", "env"]
    result = box.run(*options, env={"PASSED": "1", "TERM": "dumb"}).ok()
    assert (result.out, result.err) == ("LD_DEBUG=all\nPASSED=1\n", "")
    data = bytes(range(256)) * 4000
    result = box.run(tool, "echo", input=data).ok()
    assert result.stdout == data
    assert result.attestation["io"]["stdout"] == evidence.content_id(data)


def test_s2_2_fuel_is_the_same_for_the_same_input_and_grows_with_the_work(user_box, tool):
    small, again, large = (
        user_box.run(tool, "sum", rounds).ok().report["usage"]["fuel"]
        for rounds in (10**6, 10**6, 9 * 10**6)
    )
    assert small == again
    assert 8 * small < large < 9 * small


def test_s2_2_a_traps_fuel_repeats_and_lacks_less_than_ten_million(user_box):
    def fuel(ending, status):
        more = "(i32.lt_u (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 3100000))"
        module = assembled(user_box, command(f"(local i32) (loop (br_if 0 {more})) {ending}"))
        return user_box.run(module).expect(status).report["usage"]["fuel"]

    whole, stray = fuel("", 0), "(drop (i32.div_u (i32.const 1) (i32.eqz (local.get 0))))"
    assert fuel("unreachable", 134) == whole > 2 * 10**7
    assert whole - 10**7 < fuel(stray, 134) == fuel(stray, 134) <= whole + 4


def test_s2_2_pauses_of_the_garbage_collector_are_not_fuel(user_box):
    def fuel(ending, status, *options):
        litter = "(drop (array.new_default 0 (i32.const 100)))"
        more = "(i32.lt_u (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 5000))"
        body = f"(local i32) (loop {litter} (br_if 0 {more})) {ending}"
        module = assembled(user_box, command(body, "(type (array (mut i64))) (memory 1)"))
        return user_box.run(*options, module).expect(status).report["usage"]["fuel"]

    whole = fuel("", 0)
    assert fuel("(drop (memory.grow (i32.const 2000)))", 124, "--memory", "64M") <= whole + 4


@pytest.mark.users_in_turn
def test_s5_1_each_way_to_end_has_its_own_outcome(limits_box, tool):
    def trap(text):
        return 134, {"kind": "Failed", "trap": text}

    def breach(name):
        return 124, {"kind": "Terminated", "breach": name}

    for args, expected in [
        (["--memory", "64M", tool, "grow", 16], (0, {"kind": "Completed"})),
        (["--memory", "64M", tool, "grow", 65], breach("memory_bytes")),
        (["--timeout", "200ms", tool, "wait"], breach("wall_time_ms")),
        ([tool, "recurse"], trap("call stack exhausted")),
        ([tool, "trap"], trap("wasm `unreachable` instruction executed")),
        ([tool, "divide", 0], trap("integer divide by zero")),
        ([tool, "stray"], trap("out of bounds memory access")),
        ([tool, "exit", 134], (134, {"kind": "Failed", "exit_code": 134})),
        ([tool, "exit", 256], (255, {"kind": "Failed", "exit_code": 255})),
        (["--cpu-time", "300ms", tool, "sum", 10**11], breach("cpu_time_ms")),
    ]:
        result = limits_box.run(*args)
        assert (result.status, result.outcome) == expected, args
    assert result.report["usage"]["fuel"] >= 10**7  # though it made no call before it was killed


def test_s5_1_tables_and_collected_objects_are_memory_too(user_box):
    for growth, rest in [
        ("(table.grow (ref.null func) (i32.const SIZE))", "(table 1 funcref)"),
        ("(array.new_default 0 (i32.const SIZE))", "(type (array i64))"),
    ]:
        for size, breach in [(1000, None), (2 * 10**7, "memory_bytes")]:
            module = assembled(
                user_box, command(f"(drop {growth})".replace("SIZE", str(size)), rest)
            )
            assert user_box.run("--memory", "64M", module).outcome.get("breach") == breach


def test_a_signal_cancels_it(user_box, tool):
    process = user_box.popen(tool, "wait")
    process.line()
    process.send_signal(signal.SIGTERM)
    assert process.finish().expect(143).outcome == {"kind": "Terminated", "breach": "cancelled"}


@pytest.mark.users_in_turn
def test_s5_2_storage_is_held_to_modes_patterns_and_carve_outs(storage_box, tool):
    box = storage_box
    for name in ("in/a.txt", "in/b.key", "out/old"):
        box.write(name, "secret" if "key" in name else "text")
    for options, step, allowed in [
        ([], "cat in/a.txt", False),
        (["--read", "in/a.txt"], "cat in/a.txt", True),
        (["--read", "in/a.txt"], "cat in/b.key", False),
        (["--read", "in/*.txt"], f"cat {box.work}/in/a.txt", True),
        (["--read", "in/*.txt"], "cat in/b.key", False),
        (["--rw", ".", "--deny", "in/b.key"], "cat in/b.key", False),
        (["--mount", "in:/data", "--read", "in"], "cat /data/a.txt", True),
        (["--read", "out"], "put out/new", False),
        (["--write", "out"], "put out/new", True),
        (["--write", "out"], "rm out/old", False),
        (["--rw", "out"], "rm out/old", True),
    ]:
        result = box.run(*options, tool, *step.split(), input=b"new")
        assert (result.status == 0, "secret" in result.out) == (allowed, False), (options, step)
    assert {file.name: file.read_text() for file in (box.work / "out").iterdir()} == {"new": "new"}


def test_each_granted_folder_is_a_preopen_that_paths_leave_only_for_another(user_box, tool):
    box = user_box
    box.write("in/b")
    box.write("in/a")
    box.write(box.home / "other")
    (box.work / "in/up").symlink_to("../../home/other")
    (box.work / "in/near").symlink_to("../in/a")
    assert box.run(tool, "preopens").ok().out == ""
    options = ["--read", ".", "--read", box.home, "--read", "/usr", tool]
    folders = box.run(*options, "preopens").ok().out.split()
    assert folders == [str(box.work), ".", "/usr", str(box.home)]  # Go starts in the first
    assert box.run(*options, "ls", "in").ok().out.split() == [".", "..", "a", "b", "near", "up"]
    box.run(*options, "cat", "in/near").ok()
    for path in ("in/up", "in/../../home/other"):
        box.run(*options, "cat", path).ok()
        assert box.run("--read", ".", tool, "cat", path).out == f"{path}: errno {EPERM}\n"
    for path in ("../work/in/a", f"{box.home}/../work/in/a"):
        assert box.run(*options, "cat", path).out == f"{path}: errno {EPERM}\n"


def test_s5_2_a_granted_path_works_as_it_was_spelt(user_box, tool):
    box = user_box
    file = box.write(box.home / "far/file", "text")
    box.write(box.home / "far/other", "secret")
    box.write(box.home / "links/.keep")
    for link, target in [
        (box.work / "folder", file.parent),
        (box.work / "file", file),
        (box.work / "chain", "../home/links/file"),
        (box.home / "links/file", "../far/file"),
    ]:
        link.symlink_to(target)
    for granted, path in [
        ("../home/far/", "../home/far/file"),
        ("../home/far/f*", "../home/far/file"),
        ("./folder", "folder/file"),
        (box.work / "folder", box.work / "folder/file"),
        *[(name, name) for name in ("../home/far/file", "folder/file", "file", "chain")],
        (box.home / "links/file", box.home / "links/file"),
    ]:
        assert box.run("--read", granted, tool, "cat", path).out == "text", granted
    for path in ("folder/other", "../home/far/other"):
        result = box.run("--read", "folder/file", tool, "cat", path).expect(1)
        assert "secret" not in result.out
    box.run("--write", "folder/new", tool, "put", "folder/new", input=b"new").ok()
    assert file.with_name("new").read_text() == "new"


def test_s5_2_a_preopen_above_the_engine_shows_none_of_its_files(user_box, tool):
    user_box.run("--read", "/absent", tool, "cat", "/dev/null").ok()
    for verb, path in [("cat", "/dev/engine/lib/libc.so.6"), ("ls", "/dev/./engine")]:
        result = user_box.run("--read", "/absent", tool, verb, path)
        assert result.stdout[:99] == f"{path}: errno {EACCES}\n".encode()
    (user_box.work / "link").symlink_to("/dev/engine/lib/libc.so.6")
    result = user_box.run("--read", "/absent", "--read", ".", tool, "cat", user_box.work / "link")
    assert result.stdout[:999].endswith(f": errno {EACCES}\n".encode())
    user_box.write("engine/file", "text")
    assert user_box.run("--read", ".", tool, "cat", "engine/file").ok().out == "text"


def test_explain_names_the_option(user_box, tool):
    file = user_box.write("in/a.txt")
    result = user_box.run("--explain", tool, "cat", "in/a.txt").expect(1)
    assert [denial["allow_with"] for denial in result.report["denials"]] == [f"--read {file}"]


@pytest.mark.parametrize("grants", [[], ["--read", "."]])
def test_explain_names_an_absolute_path_under_no_preopen(user_box, tool, grants):
    box = user_box
    old, new = box.write(box.home / "far/old"), box.home / "far/new"
    for verb, path, option in [("cat", old, "--read"), ("put", new, "--write")]:
        result = box.run("--explain", *grants, tool, verb, path).expect(1)
        assert [denial["allow_with"] for denial in result.report["denials"]] == [f"{option} {path}"]
        box.run(*grants, option, path, tool, verb, path).ok()
    assert not box.run("--explain", *grants, tool, "cat", "far/absent").report.get("denials")


def test_s5_4_the_clock_and_randomness_are_each_withheld(user_box, tool):
    clock = ["time 0 1", "sleep 0 1", "mtime 0 1"]
    no_clock = [f"time {ENOTCAPABLE} 0", f"sleep {ENOTCAPABLE} 1", "mtime 0 0"]
    for options, lines in [
        ([], [*clock, "random 0 1"]),
        (["--no-clock"], [*no_clock, "random 0 1"]),
        (["--no-random"], [*clock, f"random {ENOTCAPABLE} 0"]),
    ]:
        result = user_box.run(*options, "--read", ".", tool, "senses", ".").ok()
        assert result.out.splitlines() == lines
        found = [denial["allow_with"] for denial in result.report["denials"]]
        assert found == [f"without {option}" for option in options]
    wide = ["--read", "/", "--no-clock", "--no-random", tool, "cat"]
    assert user_box.run(*wide, "/proc/uptime").out == f"/proc/uptime: errno {EACCES}\n"
    result = user_box.run("--timeout", 5, *wide, "/dev/urandom")
    assert result.out == f"/dev/urandom: errno {ENOTCAPABLE}\n"


def test_s5_4_exact_grants_without_logging_print_nothing_and_run_at_s1(user_box, tool):
    file = user_box.write("g.json", json.dumps({"compute": COMPUTE | {"devices": ["Cpu"]}}))
    result = user_box.run("--grants", file, tool).ok()
    assert (result.out, result.attestation["tier"]) == ("", "S1")


def test_a_bad_address_fails_the_call_and_takes_no_input(user_box, tool):
    assert user_box.run(tool, "addresses", input=b"xy").ok().out == f"{EFAULT} " * 8 + "0 x\n"


def test_s5_3_only_granted_endpoints_are_reached(user_world, tool):
    box = user_world.box
    user_world.serve(7000, lambda peer: peer.sendall(peer.recv(9).upper()), "127.0.0.1")
    talk = [tool, "talk", "localhost", 7000]
    assert box.run("--net", "localhost:7000", *talk, input=b"hi").ok().out == "HI"
    result = box.run("--net", "localhost:7001", *talk, input=b"hi").expect(1)
    assert "localhost:7000" in str(denials(result))
    assert len(user_world.accepted) == 1
    process = box.popen("--listen", 8000, tool, "serve", 8000)
    process.line()
    client = user_world.connect("127.0.0.1", 8000)
    client.sendall(b"again")
    client.shutdown(1)
    assert read_all(client) == b"again"
    process.finish().ok()


def test_s5_3_a_credential_is_injected(user_box, authority, tool):
    with serving() as plain:
        host, port = plain.endpoint.split(":")
        request = f"GET / HTTP/1.1\r\nHost: {plain.endpoint}\r\nConnection: close\r\n\r\n"
        options = grant(user_box, authority, plain.endpoint)
        result = user_box.run(*options, tool, "talk", host, port, input=request.encode()).ok()
        assert "welcome" in result.out


def test_s5_1_simd_needs_its_class_and_has_its_own_record(user_box, tools, tool):
    box, vector = user_box, compiled(tools, "vector", "-msimd128")
    result = box.run(vector).ok()
    box.joulebox("verify", result.bundle_path).ok()
    assert result.unit["grants"]["compute"]["devices"] == ["Cpu", "Simd"]
    cpu, simd = evidence.receipt_of(result.bundle)["devices"]
    assert (simd["class"], simd["provenance"]) == ("Simd", "Estimator")
    assert 0 < simd["estimated_uj"] < cpu["estimated_uj"]
    assert [device["class"] for device in box.run(tool).ok().report["energy"]] == ["Cpu"]

    file = box.write("g.json", json.dumps({"compute": COMPUTE | {"devices": ["Cpu"]}}))
    only_a_type = assembled(box, command("(local v128)"))
    for module in (vector, only_a_type):
        assert "add --device Simd" in box.run("--grants", file, module).expect(125).err
        box.run("--grants", file, "--device", "Simd", module).ok()


def test_the_bytes_of_a_constant_are_not_taken_for_vector_instructions(user_box):
    module = assembled(user_box, command("i32.const 253 drop f32.const -0x1.fbfbfap+124 drop"))
    assert b"\xfd\xfd\xfd\xfd" in module.read_bytes()
    assert user_box.run(module).ok().unit["grants"]["compute"]["devices"] == ["Cpu"]


def test_what_a_module_cannot_have_is_refused(user_box, tool):
    for options in (["--tier", "S0"], ["--allow-exec", "sh"], ["--deny-exec", tool]):
        user_box.run(*options, tool).expect(125)


def test_a_module_is_a_step_of_a_build(user_box, tool):
    box = user_box
    box.write("app/tool.wasm", tool.read_bytes())
    steps = [{"argv": ["tool.wasm", "mkdir", "d"]}, {"argv": ["./tool.wasm", "put", "d/made"]}]
    build = {"intent": "Make a file", "steps": steps, "outputs": ["d/made"]}
    box.joulebox("build", box.write("app/build.json", json.dumps(build))).ok()
    assert (box.work / "app/d/made").is_file()
    box.joulebox("build", "verify").ok()
