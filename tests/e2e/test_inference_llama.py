"""--inference with llama.cpp's server and OpenAI's client. `scripts/setup model` installs both."""

import os
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
from harness import CACHE, PYTHON, wait_until
from model import charged_s, client, cpu_s, name_server

pytestmark = pytest.mark.slow

CLIENTS = (CACHE / "model-clients").resolve()
SERVER = shutil.which("llama-server") or shutil.which(CACHE / "llama.cpp-9222/bin/llama-server")


@pytest.fixture
def box(make_box):
    """Of the user who can read the cache."""
    return make_box(os.geteuid())


@pytest.fixture
def server(box):
    if not SERVER or not CLIENTS.is_dir():
        pytest.skip("llama-server or its clients are missing: run `scripts/setup model`")
    writer = Path(__file__).parent / "probes/tiny_model.py"
    box.host(PYTHON, "-S", writer, "tiny.gguf", env={"PYTHONPATH": CLIENTS}, timeout=120).ok()
    socket = box.root / "llama.sock"
    options = "-m tiny.gguf --alias tiny --chat-template chatml --embeddings --pooling mean"
    options += " --threads 1 --parallel 1 --device none --offline"
    process = box.spawn(
        SERVER,
        "--host",
        socket,
        *options.split(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
    )
    name_server(box, str(socket))
    wait_until(lambda: process.poll() is not None or ask(box, "/health").status == 0, 120)
    assert process.poll() is None
    return process


def ask(box, path):
    return box.host("curl", "-fs", "--unix-socket", box.root / "llama.sock", f"localhost{path}")


def test_s5_4_openai_s_client_works_unchanged_and_pays_for_the_work(box, server):
    code = """
        import openai
        api = openai.OpenAI()
        assert [model.id for model in api.models.list()] == ["tiny"]
        asked = {"model": "tiny", "temperature": 0.0, "max_tokens": 300}
        chat = {"messages": [{"role": "user", "content": "hello"}], **asked}
        whole = api.chat.completions.create(**chat)
        assert whole.usage.completion_tokens == 300 and whole.choices[0].message.content
        pieces = [event.choices[0].delta.content for event in
                  api.chat.completions.create(stream=True, **chat)]
        assert sum(map(bool, pieces)) > 100
        assert api.completions.create(prompt="hello", **asked).choices[0].text
        assert len(api.embeddings.create(model="tiny", input="hello").data[0].embedding) == 128
        try:
            api.get(str(api.base_url).replace("/v1/", "/props"), cast_to=object)
            raise SystemExit("an admin path was served")
        except openai.PermissionDeniedError as error:
            assert "serves only" in error.message
    """
    ask(box, "/props").ok()
    before = cpu_s(server) - 0.04
    options = ["--inference", "--read", CLIENTS, "--env", f"PYTHONPATH={CLIENTS}"]
    result = box.run(*options, PYTHON, "-Sc", textwrap.dedent(code), timeout=300).ok()
    spent = cpu_s(server) - before
    assert 0.8 * spent - 0.1 < charged_s(result) <= spent
    assert charged_s(result) > 0 and "llama-server" in result.report["energy"][0]["method"]
    box.joulebox("verify", result.bundle_path).ok()


@pytest.mark.parametrize("stream", [True, False])
def test_s5_1_the_budget_stops_an_endless_answer(box, server, stream):
    idle_uj = client(box, "pass").ok().report["energy"][0]["estimated_uj"]
    code = f"ask({{'prompt': 'a', 'temperature': 0, 'stream': {stream}}}, '/v1/completions')"
    before = cpu_s(server) - 0.04
    result = client(box, code, "--energy", f"{idle_uj // 100}mJ").expect(124)
    assert result.outcome["breach"] == "energy_budget_uj"
    assert not ask(box, "/slots").ok().json[0]["is_processing"]
    assert charged_s(result) > max(0, 0.8 * (cpu_s(server) - before) - 0.1)
