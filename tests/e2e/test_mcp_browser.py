"""The browser tools of `joulebox mcp`: with Chromium, and with stand-ins that misbehave."""

import base64
import json
import os
import re
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest
from api_server import serving
from harness import PYTHON, REPOSITORY, wait_until
from mcp_client import Client
from sites import browsing, denied_origins, serve_site, site

TOOLS = {f"browser_{name}" for name in ("navigate", "read", "click", "type", "screenshot", "end")}
PATIENCE = 120
FIXTURE = REPOSITORY / "tests/fixtures/visits-1"
MARK = '{"text":"kept","withheld":true}'
LONG = "a" + "😀" * 5000  # each part would end inside a character

SHOP = """<title>Caf&eacute;</title><h1>Order</h1><p hidden>unseen</p>
<form action=/sent><label>Name <input name=name value=old></label>
<select name=drink><option>tea<option>coffee</select><input type=password name=word>
<input type=submit></form><input id=code autocomplete=one-time-code>
<input id=pin style="-webkit-text-security: disc"><input type=date value=2001-02-03>
<button id=show onclick="document.forms[0].word.type = 'text'">show</button>
<button id=same onclick="this.textContent = document.forms[0].word.value.length">count</button>
<button onclick="alert('sure?'); this.textContent = event.isTrusted">press</button>
<iframe srcdoc="<button onclick='this.textContent = 42'>inner</button>"></iframe>
<a href=/to/https%3A%2F%2Fa.test%2F target=_blank>away</a><img src=http://b.test/picture>"""

ODD = """<form><input name=matches><input name=localName><input name=childNodes>
<input name=nodeType><input name=ownerDocument><input name=checkVisibility>
<input id=last name=getAttribute></form>
<img name=body><img name=title><img name=querySelectorAll><input type=color>
<select><option>on<option disabled>off</select><svg><a href=/><text y=20>drawn</text></a></svg>
<p>\x1b[2J\x9b"""

# Answers each command as a browser with an empty page might, until FAULT has its turn.
STAND_IN = f"""#!{PYTHON} -IS
import json, os
def say(data):
    with open(4, "wb", closefd=False) as out:
        out.write(data + b"\\0")
value = {{"next": 1, "text": "nothing", "title": 7, "status": -1.5}}
unread = b""
while data := os.read(3, 65536):
    *commands, unread = (unread + data).split(b"\\0")
    for command in map(json.loads, commands):
        result = {{"result": {{"value": value}}, "data": "AAAA"}}
        if command["method"] == "Page.navigate" and "fault" in command["params"]["url"]:
            FAULT
        say(json.dumps({{"id": command["id"], "result": result}}).encode())
"""


def handle(reply, words):
    return re.search(rf"\[(e\d+) {words}", reply["text"])[1]


def expect_bound(box, attestation_id):
    commands, replies = (
        box.state / "visits-1" / f"{attestation_id}.{side}" for side in ("commands", "replies")
    )
    box.joulebox("verify", attestation_id, "--stdout", replies, "--stderr", commands).ok()
    return [json.loads(message) for message in commands.read_bytes().split(b"\0")[:-1]]


def expect_evidence(box, reply):
    assert reply["transcript"]["bound"]
    assert Path(reply["transcript"]["commands"]).stat().st_mode & 0o077 == 0
    return expect_bound(box, reply["attestation_id"])


def with_stand_in(box, fault="pass", *options):
    """A server in a mount namespace of its own, where Chromium is replaced."""
    program = box.write("chromium", STAND_IN.replace("FAULT", fault), 0o755)
    replace = f'mount --bind {program} /usr/bin/chromium && exec "$@"'
    wrapper = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", replace, "sh"]
    return Client(box, *browsing("http://a.test", "http://b.test"), *options, wrapper=wrapper)


def begin(client, **more):
    return client.call("browser_navigate", url="http://a.test", **more).ok()["visit"]


def test_the_tools_appear_only_with_the_option(user_box):
    assert not TOOLS & Client(user_box).tools.keys()
    tools = Client(user_box, *browsing("https://a.test")).tools
    assert tools.keys() >= TOOLS and "https://a.test" in tools["browser_navigate"]["description"]


@pytest.mark.parametrize("origin", ["ws://localhost:81", "http://app.localhost:81"])
def test_a_server_does_not_start_with_an_origin_that_cannot_be_enforced(user_box, origin):
    assert "http://localhost:81" in user_box.joulebox("mcp", *browsing(origin)).expect(1).err


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("navigate", {"url": "http://a.test"}, "add --browser http://a.test to `joulebox mcp`"),
        ("navigate", {"url": "https://a.test@b.test"}, "--browser https://b.test"),
        ("navigate", {"url": "https://a.test", "origins": ["https://b.test"]}, "https://b.test"),
        ("navigate", {"url": "file:///etc/passwd"}, "http:// or https://"),
        ("navigate", {"url": "https://a.test", "origins": "https://a.test"}, "origins"),
        ("navigate", {"url": "https://a.test", "idle_seconds": 0}, "idle_seconds"),
        ("navigate", {"url": "https://a.test", "visit": "x", "origins": []}, "is fixed"),
        ("navigate", {"url": "https://a.test/" + "x" * 40000}, "longer than"),
        ("navigate", {}, "url"),
        ("read", {"visit": "x"}, "no visit"),
        ("read", {"visit": "x", "offset": -1}, "offset"),
        ("click", {"visit": "x", "selector": "a"}, "selector"),
        ("type", {"visit": "x", "element": "a", "text": 1}, "text"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_s11_a_call_that_is_bad_or_asks_too_much_starts_nothing(user_box, tool, arguments, words):
    client = Client(user_box, *browsing("https://a.test"))
    client.call(f"browser_{tool}", **arguments).refused(words)
    assert not (user_box.state / "visits-1").exists()


def test_s11_a_visit_gets_only_its_own_origins_and_none_of_the_rest(user_box):
    options = ["--read", user_box.work, "--net", "b.test:80", "--memory", "1G"]
    client = with_stand_in(user_box, "pass", *options)
    visit = begin(client, challenge="ab" * 32)
    blocked = client.call("browser_navigate", visit=visit, url="http://b.test")
    assert blocked.failed and "begin a new visit whose `origins` have http://b.test" in blocked.text
    ended = client.call("browser_end", visit=visit).ok()
    grants = ended.grants
    assert grants["browser"] == {"enabled": True, "headless": True, "origins": ["http://a.test"]}
    assert grants["network"]["outbound"] == grants["storage"]["write"] == []
    assert grants["compute"]["memory_bytes"] == 1 << 30
    assert not any(str(user_box.work) in glob for glob in grants["storage"]["read"])
    user_box.joulebox("verify", "last", "--challenge", "ab" * 32).ok()
    client.call("browser_read", visit=visit).refused("no visit")
    wider = client.call("browser_end", visit=begin(client, origins=["http://b.test"])).ok()
    assert wider.grants["browser"]["origins"] == ["http://a.test", "http://b.test"]


def sealed(box):
    return wait_until(lambda: list(box.state.glob("visits-1/b3:*.replies")), PATIENCE)[0].stem


def test_a_visit_that_idles_out_is_sealed_and_its_evidence_kept(user_box):
    client = with_stand_in(user_box)
    visit = begin(client, idle_seconds=1)
    attestation_id = sealed(user_box)
    late = client.call("browser_read", visit=visit)
    assert late.failed and "idle for 1 s" in late.text and late["attestation_id"] == attestation_id
    expect_evidence(user_box, late)


@pytest.mark.parametrize("leave", [Client.close, lambda client: client.process.kill()])
def test_a_visit_is_sealed_when_the_client_or_the_server_goes(box, leave):
    client = with_stand_in(box)
    begin(client)
    leave(client)
    attestation_id = sealed(box)
    core = box.joulebox("show", "--json", "last").ok().json["bundle"]["attestation"]["core"]
    assert core["outcome"] == {"kind": "Completed"}
    assert expect_bound(box, attestation_id)


def test_a_stranger_checks_a_stored_visit_as_the_manual_says(user_box):
    stored = {path.name: path.read_bytes() for path in FIXTURE.iterdir()}
    assert b'"params":{"withheld":true}' in stored["visit.commands"]

    def verify(**changed):
        for name, data in (stored | changed).items():
            user_box.write(name, data)
        streams = ["--stdout", "visit.replies", "--stderr", "visit.commands"]
        return user_box.joulebox("verify", "visit.json", "--key", "key.pub", *streams)

    verify().ok()
    for name, stream in (("visit.commands", "stderr"), ("visit.replies", "stdout")):
        forged = stored[name].replace(b"localhost", b"elsewhere", 1)
        assert f"the attested {stream} is" in verify(**{name: forged}).expect(1).err


def test_old_and_surplus_transcripts_go_when_a_visit_begins(user_box):
    client = with_stand_in(user_box)
    client.call("browser_end", visit=begin(client)).ok()
    folder = user_box.state / "visits-1"
    stays = {"b3:new": (1, 1 << 30), "open": (3, 0), "b3:small": (1, 1)}
    goes = {"b3:surplus": (2, 1 << 30), "abandoned": (31, 0)}

    def left_after_a_visit(visits):
        for name, (days, size) in visits.items():
            for path in (folder / f"{name}.commands", folder / f"{name}.replies"):
                path.touch()
                os.truncate(path, size // 2)
                os.utime(path, (time.time() - days * 86400,) * 2)
        client.call("browser_end", visit=begin(client)).ok()
        return {path.stem for path in folder.iterdir()} & visits.keys()

    assert left_after_a_visit({"b3:month": (29, 2), "b3:older": (31, 2)}) == {"b3:month"}
    assert left_after_a_visit(stays | goes) == stays.keys()


def test_transcripts_are_not_written_through_a_link(user_box):
    user_box.run("true").ok()
    (user_box.state / "visits-1").symlink_to(user_box.work)
    reply = with_stand_in(user_box).call("browser_navigate", url="http://a.test")
    assert reply.failed and "visits-1 is not a folder that only you can open" in reply.text
    assert not list(user_box.work.glob("*.commands"))


def test_only_four_visits_are_open_at_once(user_box):
    client = with_stand_in(user_box)
    numbers = [client.start("browser_navigate", url="http://a.test") for _ in range(5)]
    *begun, fifth = (client.reply(number, "browser_navigate") for number in numbers)
    visits = [reply.ok()["visit"] for reply in begun]
    fifth.refused(*visits)
    client.call("browser_click", visit=visits[3]).refused("element")
    client.call("browser_end", visit=visits[1]).ok()
    begin(client)
    client.call("browser_read", visit=visits[3]).ok()
    client.close()


@pytest.mark.slow
def test_visits_that_idled_out_leave_room_and_only_the_last_are_kept(user_box):
    client = with_stand_in(user_box)
    visits = []
    for _ in range(3):
        visits.extend(begin(client, idle_seconds=1) for _ in range(4))
        wait_until(lambda: len(list(user_box.state.glob("visits-1/b3:*"))) == 2 * len(visits))
    begin(client)
    client.call("browser_end", visit=visits[0]).refused("no visit")
    expect_evidence(user_box, client.call("browser_end", visit=visits[4]))
    assert client.close() == []


def stall(box, client, **arguments):
    """Starts a navigation that the stand-in never answers."""
    number = client.start("browser_navigate", url="http://a.test/fault", **arguments)
    transcripts = box.state / "visits-1"
    wait_until(lambda: any(b"/fault" in t.read_bytes() for t in transcripts.glob("*.commands")))
    return number


def test_s11_a_stalled_visit_holds_up_only_its_own_calls_until_it_is_cancelled(user_box):
    client = with_stand_in(user_box, "continue")
    stalled, other = begin(client), begin(client)
    number = stall(user_box, client, visit=stalled)
    behind = client.start("browser_read", visit=stalled)
    dropped = client.start("browser_end", visit=stalled)
    client.call("browser_read", visit=other).ok()
    client.call("browser_end", visit=begin(client)).ok()
    client.run("true").ok()
    for cancelled in (dropped, number):
        client.notify("notifications/cancelled", requestId=cancelled)
    client.reply(behind, "browser_read").ok()
    expect_evidence(user_box, client.call("browser_end", visit=stalled).ok())
    assert client.close() == []


def test_a_visit_whose_first_call_is_cancelled_is_sealed(user_box):
    client = with_stand_in(user_box, "continue")
    client.notify("notifications/cancelled", requestId=stall(user_box, client))
    assert expect_bound(user_box, sealed(user_box))
    assert client.close() == []


@pytest.mark.parametrize(
    ("fault", "words", "goes_on"),
    [
        ('say(b"{"); say(b"\\xff[]"); say(b"[" * 9999); say(b"null")', "nothing", True),
        ('value["text"] = "x" * 100000', "more text than", True),
        ("result = value = None", "could not be examined", True),
        ('say(b" " * (17 << 20))', "more than 16 MiB", False),
        ("os._exit(3)", "the browser has ended", False),
    ],
)
def test_what_the_browser_says_is_bounded_and_not_believed(user_box, fault, words, goes_on):
    client = with_stand_in(user_box, fault)
    visit = begin(client)
    client.call("browser_screenshot", visit=visit).refused("no PNG")
    reply = client.call("browser_navigate", visit=visit, url="http://a.test/fault")
    assert words in reply.text and ("bundle" not in reply) == goes_on
    client.close()
    user_box.joulebox("verify", "last").ok()


@pytest.mark.users_in_turn
def test_s5_6_an_agent_fills_in_a_form_and_gets_evidence_of_it_all(world):
    pages = {"/": SHOP, "/long": f"<p>{LONG}<p id=last>the end", "/odd": ODD}
    heard, secure = serve_site(world, 80, pages), serve_site(world, 443)
    client = Client(world.box, *browsing("http://a.test", "http://b.test"), wrapper=world.enter)

    def do(tool, **arguments):
        return client.call(f"browser_{tool}", visit=page["visit"], **arguments)

    page = client.call("browser_navigate", url="http://a.test").ok()
    assert (page["title"], page["status"], denied_origins(page)) == ("Café", 200, {"http://b.test"})
    assert page["text"].startswith('# Order\nName [e1 text "Name" = "old"]')
    assert "unseen" not in page.text

    pressed = do("click", element=handle(page, 'button "press')).ok()
    assert 'button "true"' in pressed.text and "sure?" in pressed["notes"][0]
    assert 'button "42"' in do("click", element=handle(page, 'button "inner')).ok().text
    picture = base64.b64decode(do("screenshot").ok().content[1]["data"])
    assert struct.unpack(">II", picture[16:24]) == (1280, 800)
    do("type", element="h1", text="x").refused("takes no text")
    do("click", element="#none").refused("nothing matches")
    do("type", element="select", text="coffee").ok()
    do("type", element="[type=date]", text="soon").refused("takes no")
    do("type", element="[name=word]", text='hunter2é","a":{"text":"\\').ok()
    do("type", element="#code", text="hunter2").ok()
    do("type", element="#pin", text="hunter2").ok()
    do("click", element="#show").ok()
    counted = do("click", element="#same").ok().text
    assert 'button "24"' in counted and '= "2001-02-03"' in counted and "hunter2" not in counted
    do("type", element="[name=word]", text="hunter2").ok()
    do("type", element="e1", text=MARK).ok()
    do("type", element="e1", text='Zoë"); //').ok()
    sent = do("type", element="[name=word]", text="", submit=True).ok()
    assert sent["url"] == "http://a.test/sent?name=Zo%C3%AB%22%29%3B+%2F%2F&drink=coffee&word="
    do("click", element="e1").refused("not on the page any more")

    first = do("navigate", url="http://a.test/long").ok()
    rest = do("read", offset=first["next_offset"]).ok()
    assert first["text"] + rest["text"] == LONG + "\nthe end"
    assert "next_offset" not in rest and do("read", element="#last").ok()["text"] == "the end"

    odd = do("navigate", url="http://a.test/odd").ok()["text"]
    assert 'link "drawn"' in odd and odd.endswith("\ufffd[2J\ufffd")
    do("type", element="#last", text="x").ok()
    assert '"getAttribute" = "x"' in do("read", element="form").ok()["text"]
    assert "#ff0000" in do("type", element="[type=color]", text="#FF0000").ok()["text"]
    do("type", element="select", text="off").refused("is disabled")

    do("navigate", url="file:///etc/passwd").refused("http://")
    away = do("click", element=handle(do("navigate", url="http://a.test"), 'link "away'))
    assert away.failed and "add --browser https://a.test to `joulebox mcp`" in away.text
    assert secure == [] and {host for host, _ in heard} == {"a.test"}

    ended = do("end").ok()
    assert ended["outcome"] == {"kind": "Completed"}
    assert "probes" not in ended["bundle"]["attestation"]["core"]
    assert denied_origins(ended) == {"http://b.test", "https://a.test"}
    commands = expect_evidence(world.box, ended)
    typed = [command["params"] for command in commands if command["method"] == "Input.insertText"]
    assert typed == [{"withheld": True}] * 4 + [
        {"text": MARK},
        {"text": 'Zoë"); //'},
        {"text": "x"},
    ]
    for path in world.box.state.rglob("*"):
        assert path.is_dir() or b"hunter2" not in path.read_bytes(), path
    assert client.close() == []


@pytest.mark.slow
def test_a_cancelled_navigation_leaves_the_visit_usable(user_box):
    arrived, released = threading.Event(), threading.Event()

    class Slow(site({}, [])):
        def do_GET(self):
            if self.path == "/slow":
                arrived.set()
                released.wait(PATIENCE)
            super().do_GET()

    with serving(handler=Slow) as server:
        client = Client(user_box, *browsing(server.url))
        visit = client.call("browser_navigate", url=server.url).ok()["visit"]
        number = client.start("browser_navigate", visit=visit, url=f"{server.url}/slow")
        assert arrived.wait(PATIENCE)
        client.notify("notifications/cancelled", requestId=number)
        assert client.call("browser_read", visit=visit).ok()["url"] == f"{server.url}/"
        released.set()
        assert client.close() == []


@pytest.mark.slow
def test_a_visit_with_the_official_python_client(make_box):
    box = make_box(os.geteuid())
    found = subprocess.check_output([REPOSITORY / "scripts/mcp-clients", "find"], text=True)
    script = Path(__file__).parent / "mcp_clients/visit.py"
    with serving(handler=site({"/": SHOP}, [])) as server:
        command = [f"{found.strip()}/python/bin/python", script, server.url, box.binary, "mcp"]
        seen = box.host(*command, *browsing(server.url), timeout=PATIENCE).ok().json
    assert len(seen) == len(TOOLS) and not any(result["isError"] for result in seen.values())
    assert "/sent?name=Ada&" in seen["read"]["structuredContent"]["url"]
    assert seen["screenshot"]["content"][1]["mimeType"] == "image/png"
    expect_evidence(box, seen["end"]["structuredContent"])
