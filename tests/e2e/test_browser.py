"""Debian's Chromium in the jail, by itself and under Playwright."""

import json
import shutil

import pytest
from api_server import grant
from guest_host import link_or_copy
from harness import CACHE, PYTHON
from sites import browsing, denied_origins, serve_site

PATIENCE = 400

# Each way in which a page reaches another origin, and what it finds there.
EMBEDDER = """<script>
const ways = {
  fetch: url => fetch(url + "/fetch").then(reply => reply.text()),
  redirect: url => fetch("/to/" + encodeURIComponent(url + "/redirect")).then(r => r.text()),
  script: url => load("script", url + "/script"),
  frame: url => load("iframe", url + "/frame"),
  socket: url => new Promise((resolve, reject) => {
    const socket = new WebSocket(url.replace("http", "ws") + "/socket");
    socket.onmessage = event => resolve(event.data);
    socket.onerror = reject;
  }),
};
const load = (tag, src) => new Promise((onload, onerror) =>
  document.body.append(Object.assign(document.createElement(tag), {src, onload, onerror})));
const reach = async url => {
  const reached = [];
  for (const way in ways)
    await ways[way](url).then(() => reached.push(way), () => {});
  return reached;
};
</script><body><button onclick="this.textContent = 'clicked'">press</button>"""

DRIVER = """
import json, shutil, sys
from playwright.sync_api import Error, sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(ignore_https_errors=True)
    page.set_default_timeout(0)
    page.goto("http://a.test")
    page.click("button")
    seen = {"button": page.inner_text("button"), "picture": page.screenshot()[1:4].decode()}
    for origin in sys.argv[1:]:
        page.goto("http://a.test")
        seen[origin] = page.evaluate("reach", origin)
        try:
            page = browser.new_page(ignore_https_errors=True)
            page.goto(origin + "/navigation")
            seen[origin].append("navigation")
        except Error:
            page = browser.new_page(ignore_https_errors=True)
    print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def playwright(tools):
    """Where every user can read it."""
    installed = CACHE / "playwright-1.64.1"
    assert installed.is_dir(), f"{installed} is missing: run scripts/setup test"
    return shutil.copytree(installed, tools / "playwright", copy_function=link_or_copy)


def dump(box, url, *options):
    command = ["chromium", "--headless", "--dump-dom", url]
    return box.run(*options, *command, timeout=PATIENCE, quiet=False).ok()


@pytest.mark.users_in_turn
def test_s5_6_chromium_needs_only_its_origin_and_sets_off_nothing(world):
    page = "<form><input type=password></form><script>document.write(6 * 7)</script>"
    serve_site(world, 80, {"/": page})
    result = dump(world.box, "http://a.test", *browsing("http://a.test"))
    assert "</script>42" in result.out
    assert result.err.startswith("joulebox: completed at S2"), result.err
    assert denied_origins(result.report) == set() and world.asked == []
    assert result.outcome == {"kind": "Completed"} and "probes" not in result.attestation
    world.box.joulebox("verify", "last").ok()


def test_s7_5_other_probes_are_still_noticed_beside_a_browser(user_box):
    result = user_box.sh("ls /sys/class/powercap /sys/bus/usb", *browsing("http://a.test"))
    assert result.attestation["probes"] == ["energy_interface", "hardware_enumeration"]


def test_s5_3_chromium_trusts_the_run_and_the_operator(user_box, authority, api):
    options = [*grant(user_box, authority, api.endpoint), *browsing(api.url)]
    assert "welcome" in dump(user_box, api.url, *options).out
    assert "who are you?" in dump(user_box, api.url, *browsing(api.url)).out


@pytest.mark.slow
def test_s5_6_every_way_to_another_origin_obeys_under_playwright(user_world, playwright):
    world = user_world
    pages = {"/": EMBEDDER, "/script": ""}
    heard = {port: serve_site(world, port, pages) for port in (80, 443, 8000, 8443)}
    allowed = ["http://b.test", "https://b.test"]
    denied = ["http://nota.test", "https://a.test", "http://b.test:8000", "http://b.test:8443"]
    options = browsing("http://a.test", "https://b.test:8443", *allowed)
    options += ["--read", playwright, "--env", f"PYTHONPATH={playwright}"]
    result = world.box.run(*options, PYTHON, "-c", DRIVER, *allowed, *denied, timeout=PATIENCE)
    seen = json.loads(result.ok().out)

    assert (seen["button"], seen["picture"]) == ("clicked", "PNG")
    ways = ["fetch", "redirect", "script", "frame", "socket", "navigation"]
    assert [seen[origin] for origin in allowed] == [ways, ways]
    # A frame loads an error page, so only the server knows what became of it.
    assert [seen[origin] for origin in denied] == [["frame"]] * len(denied)
    for port in (80, 443):
        assert {f"/{way}" for way in ways} <= {p for host, p in heard[port] if host == "b.test"}
    assert {host for host, _ in heard[80]} == {"a.test", "b.test"}
    assert {host for host, _ in heard[443]} == {"b.test"}
    assert heard[8000] == heard[8443] == []
    assert len(denied_origins(result.report)) == len(denied)
    assert "probes" not in result.attestation


def test_the_doctor_finds_the_browser(user_box):
    checks = user_box.joulebox("doctor", "--json", timeout=PATIENCE).ok().json["checks"]
    assert [check["status"] for check in checks if check["name"] == "browser"] == ["ok"]
