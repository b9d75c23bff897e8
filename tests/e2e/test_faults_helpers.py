"""Whichever system call or allocation fails in a helper program, or in the Supervisor that starts
it, the answer is right or is a refusal with a cause."""

import functools
import os
import threading

import pytest
from accelerators import Rig
from api_server import SECRET, grant
from fake_tokens import Arm, Nvidia
from fake_vendor import Amd, Intel
from fault_sweeps import engine_box, require_cause, sweep_flow, sweep_run
from faults import FEW, LIKE, Injector, require, sweep
from holders import Token, Tpm
from model import StubServer
from tee_verifier import Verifier
from wasm import assembled, compiled, component

pytestmark = pytest.mark.slow

CURL_TIMED_OUT = 28


@pytest.fixture(params=["calls", "allocations"])
def kind(request):
    return request.param


@pytest.fixture
def inject_into(user_box, probe, kind):
    return functools.partial(Injector, user_box, probe, kind, most=FEW)


def both_ends(helper):
    return pytest.mark.parametrize("program", ["joulebox", helper])


@both_ends("joulebox-tls")
def test_s5_3_a_credential(user_box, inject_into, program, authority, api):
    options = grant(user_box, authority, api.endpoint)
    api.files["/"] = f"welcome, {SECRET}\n".encode()
    script = f"said=$(curl -fs -m 20 {api.url}/) && echo $said"
    printed = sweep_run(inject_into(program), [*options, "sh", "-c", script])
    assert printed == {"welcome, " + "*" * len(SECRET)}
    assert {headers["Authorization"] for headers in api.requests} == {f"Bearer {SECRET}"}


def test_a_request_that_cannot_be_passed_on_is_not_left_waiting(user_box, probe, authority, api):
    StubServer(user_box)
    words = ["run", "--inference", *grant(user_box, authority, api.endpoint), "sh", "-c"]
    for helper, url in ("joulebox-tls", api.url), ("joulebox-inference", "$OPENAI_BASE_URL/models"):
        injector = Injector(user_box, probe, "calls", helper, like="^(write|sendto) ", most=0)
        for fault in injector.survey(*words, f"curl -s {url}")[1]:
            assert injector.run(fault, *words, f"curl -s -m 20 {url}").status != CURL_TIMED_OUT


def drain(fd):
    with open(fd, "rb") as pipe:
        pipe.read()


@both_ends("joulebox-inference")
def test_s5_4_a_question_to_a_model(user_box, inject_into, program):
    server = StubServer(user_box)
    threading.Thread(
        target=drain, args=[os.dup(server.process.stdout.fileno())], daemon=True
    ).start()
    ask = "curl -fs -m 20 $OPENAI_BASE_URL/completions -d"
    fetches = '{"messages": [{"content": [{"image_url": "a"}]}]}'
    script = f"""{ask} '{fetches}'; said=$({ask} '{{}}') && echo "$said" """
    printed = sweep_run(inject_into(program), ["--inference", "sh", "-c", script])
    assert printed == {'{"path": "/v1/completions"}'}


@pytest.mark.parametrize("helper", ["joulebox-tls", "joulebox-kv"])
def test_a_helper_that_cannot_say_that_it_is_ready_ends(user_box, probe, authority, api, helper):
    words = ["run", "--kv", "a/", *grant(user_box, authority, api.endpoint), "true"]
    injector = Injector(user_box, probe, "calls", helper, like="^sendto 1 ")
    (fault,) = injector.survey(*words)[1]
    assert "does not answer" not in injector.run(fault, *words).expect(125).err


def test_an_engine_that_cannot_take_its_order_is_a_refusal(user_box, probe, tools):
    injector = Injector(user_box, probe, "allocations", "joulebox-wasm", like="^allocation 1,")
    words = ["run", *injector.leave, compiled(tools, "tool"), "ls", "."]
    (fault,) = injector.survey(*words)[1]
    assert "before it had read the module" in injector.run(fault, *words).expect(125).err


def test_s5_4_the_store(user_box, inject_into):
    def put(key):
        return f"curl -fs -m 20 -X PUT -d value $JOULEBOX_KV/{key} && echo {key}"

    def check(result):
        keys = user_box.joulebox("kv", "list", "--json").ok().json
        require({"a/old", *result.out.split()} <= set(keys) <= {"a/old", "a/new"}, keys, result)
        for key in keys:
            require(user_box.joulebox("kv", "get", key).out == "value", "a value is lost", result)

    user_box.sh(put("a/old"), "--kv", "a/").ok()
    words = ["run", "--kv", "a/", "sh", "-c", f"{put('b')}; {put('a/new')}"]
    sweep_flow(inject_into("joulebox-kv"), words, check)


@both_ends("joulebox-devices")
def test_s6_3_a_gpu_is_attested_and_charged(user_box, inject_into, program):
    def claims(core):
        return [device["class"] for device in core["devices"]]

    rig = Rig(user_box)
    rig.nvidia()
    rig.release()
    args = ["--device", "gpu", "sh", "-c", "echo /dev/nvidia[0-9]"]
    assert sweep_run(inject_into(program, rig.enter), args, claims=claims) == {"/dev/nvidia0"}


@pytest.mark.parametrize("unit", ["module", "component"])
def test_the_engine_of_webassembly(make_box, probe, kind, tools, unit):
    box = engine_box(make_box, kind)
    box.write("data/a.txt")
    if unit == "module":
        args, printed = ["--read", "data", compiled(tools, "tool"), "ls", "data"], "a.txt"
    else:
        args, printed = ["--env", "A=b", assembled(box, component("i32.const 0"))], "hello"
    # These guests do not look at what their writes return.
    injector = Injector(box, probe, kind, "joulebox-wasm", like=f"^(?!write).*(?:{LIKE})", most=FEW)
    assert printed in sweep_run(injector, args)


@pytest.mark.parametrize(("holder", "helper"), [(Token, "joulebox-pkcs11"), (Tpm, "joulebox-tpm")])
@pytest.mark.parametrize("end", ["supervisor", "helper"])
def test_s7_4_a_key_in_a_device(user_box, inject_into, holder, helper, end):
    holder(user_box).key("init").ok()
    injector = inject_into(helper if end == "helper" else "joulebox")
    assert sweep_run(injector, ["echo", "ran"], claims=lambda core: core["host_id"]) == {"ran"}


def evidence_of(vendor, verify, bad):
    """Bad evidence has a certificate that is revoked, or the signature of another key."""
    if vendor == "sev-snp":
        verify.pin(amd := Amd())
        return amd.report(), "--collateral", amd.collateral(revoked=[amd.intermediate] * bad)
    if vendor == "tdx":
        verify.pin(intel := Intel())
        return intel.quote(), "--collateral", intel.collateral(revoked=[intel.leaf] * bad)
    if vendor == "arm-cca":
        return (arm := Arm()).token(), "--jwks", (Arm() if bad else arm).jwks
    return (nvidia := Nvidia()).answer(), "--jwks", (Nvidia() if bad else nvidia).jwks


@pytest.mark.parametrize("vendor", ["sev-snp", "tdx", "arm-cca", "nvidia-gpu"])
@pytest.mark.parametrize("bad", [False, True], ids=["good", "bad"])
def test_s7_6_a_vendors_evidence(user_box, inject_into, vendor, bad):
    verify = Verifier(user_box, vendor)
    words = ["tee", "verify", "--json", "--kind", vendor]
    words += map(verify.file, evidence_of(vendor, verify, bad))
    injector = inject_into("joulebox-tee")
    sound, faults = injector.survey(*words)
    sound.expect(bad)

    def attempt(fault):
        result = injector.run(fault, *words)
        require_cause(result)
        if result.status == 0 or '"valid": true' in result.out:
            require(not bad and result.out == sound.out, "a wrong answer", result)

    sweep(faults, attempt)
