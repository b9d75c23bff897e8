"""Bytes, ends and resets pass through unchanged, and no peer holds up another."""

import hashlib
import queue
import random
import resource
import socket
import textwrap
import time

import pytest
from world import abort, echo, greet, read_all

PRELUDE = """
import hashlib, os, random, resource, select, socket, struct, threading, time
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

def dial(port, host="a.test", wait=True):
    client = socket.socket()
    client.setblocking(wait)
    client.connect((host, port)) if wait else client.connect_ex((host, port))
    return client

def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))

def fill(client):
    client.setblocking(False)
    while select.select([], [client], [], 0.02)[1]:
        client.send(bytes(1 << 20))
"""


def run(world, code, *options, **keywords):
    code = PRELUDE + textwrap.dedent(code)
    return world.box.python(code, "--net", "*.test:*", *options, quiet=False, **keywords)


def with_descriptors(world, soft, hard):
    return [*world.enter, "prlimit", f"--nofile={soft}:{hard}"]


@pytest.fixture
def many_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    if before[1] < 10000:
        pytest.skip("the hard limit on descriptors is below 10,000")
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield before[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_a_server_may_speak_first(world):
    world.serve(7, lambda client: (greet(client), echo(client)))
    code = "c = dial(7); print(c.recv(6)); c.send(b'x'); print(c.recv(1))"
    assert run(world, code).ok().out == "b'hello\\n'\nb'x'\n"


def test_either_side_may_close_its_half(world):
    heard = queue.Queue()

    def finish_first(client):
        client.shutdown(socket.SHUT_WR)
        heard.put(read_all(client))

    world.serve(7, lambda client: client.sendall(read_all(client).upper()))
    world.serve(8, finish_first)
    code = """
        first = dial(7)
        first.send(b"question")
        first.shutdown(socket.SHUT_WR)
        second = dial(8)
        assert read_all(second) == b""
        second.send(read_all(first))
    """
    run(world, code).ok()
    assert heard.get(timeout=5) == b"QUESTION"


@pytest.mark.parametrize("stalled", [0, 10], ids=["spliced", "with-every-pipe-held"])
def test_bytes_arrive_exactly_in_both_directions(user_world, stalled):
    user_world.serve(7, echo)
    user_world.listen(8)
    code = f"""
        held = [dial(8) for _ in range({stalled})]
        for client in held:
            fill(client)
        data = random.Random(0).randbytes(32 << 20)
        client = dial(7)
        threading.Thread(target=lambda: (client.sendall(data), client.shutdown(1))).start()
        assert read_all(client) == data
    """
    run(user_world, code).ok()


def test_a_reset_is_not_taken_for_an_end(world):
    heard = queue.Queue()

    def expect_reset(client):
        data = client.recv(4)
        greet(client)
        with pytest.raises(ConnectionResetError):
            read_all(client)
        heard.put(data)

    world.serve(7, lambda client: (client.recv(1), greet(client), abort(client)))
    world.serve(8, expect_reset)
    code = """
        client = dial(8)
        client.send(b"last")
        client.recv(6)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.close()
        client = dial(7)
        client.send(b"x")
        print(client.recv(6))
        try:
            client.recv(1)
        except ConnectionResetError:
            print("reset")
    """
    assert run(world, code).ok().out == "b'hello\\n'\nreset\n"
    assert heard.get(timeout=5) == b"last"


def test_a_writer_learns_that_its_peer_has_gone(user_world):
    user_world.serve(7, lambda client: client.recv(1))
    code = """
        client = dial(7)
        try:
            for _ in range(10000):
                client.sendall(bytes(1 << 16))
        except ConnectionError:
            print("gone")
    """
    assert run(user_world, code).ok().out == "gone\n"


def test_a_relayed_socket_is_not_paced(user_world):
    user_world.serve(7, echo)
    code = r"""
        name = dial(7).getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16)
        print(name.rstrip(b"\0").decode())
    """
    assert run(user_world, code).ok().out == "reno\n"


def test_urgent_data_does_not_stop_the_stream(user_world):
    user_world.serve(7, lambda client: client.sendall(read_all(client)))
    code = """
        for _ in range(50):
            client = dial(7)
            client.send(b"before ")
            client.send(b"!", socket.MSG_OOB)
            client.send(b"after")
            client.shutdown(socket.SHUT_WR)
            assert read_all(client) == b"before after"
    """
    run(user_world, code).ok()


@pytest.mark.users_in_turn
@pytest.mark.parametrize("size", [5, 16 << 20])
def test_what_the_unit_wrote_last_is_delivered(world, size):
    heard = queue.Queue()

    def read_slowly(client):
        digest = hashlib.sha256()
        while data := client.recv(1 << 18):
            digest.update(data)
            time.sleep(0.003)
        heard.put(digest.digest())

    world.serve(7, read_slowly)
    code = f"""
        data = random.Random(0).randbytes({size})
        client = dial(7, wait=False)
        client.settimeout(10)
        client.sendall(data)
        os._exit(0)
    """
    run(world, code).ok()
    assert heard.get(timeout=10) == hashlib.sha256(random.Random(0).randbytes(size)).digest()


def test_slow_and_hostile_peers_stall_nothing_else(user_world):
    def flood(client):
        while not user_world.closed.is_set():
            client.sendall(bytes(1 << 20))

    user_world.serve(7, echo)
    user_world.listen(8)
    user_world.serve(9, flood)
    user_world.stall(10)
    code = r"""
        held = [dial(8), dial(9), dial(7), dial(10, wait=False), dial(7, "silent.test", wait=False)]
        fill(held[0])
        held[2].send(b"\x16\x03\x01\x10\x00\x01")  # a hello that never ends
        threading.Thread(target=dial, args=(10,), daemon=True).start()
        blocks = iter(dial(9).makefile("rb").read1, b"")
        threading.Thread(target=all, args=[blocks], daemon=True).start()
        client = dial(7, "b.test")
        for _ in range(100):
            client.send(b"x")
            assert client.recv(1) == b"x"
            if select.select([], [held[0]], [], 0)[1]:  # a pause of the relay also ends fill
                held[0].send(bytes(1 << 20))
        print("done", flush=True)
        os._exit(0)
    """
    result = run(user_world, code, "--timeout", "2500ms").ok()
    assert result.out == "done\n"
    assert "ended before a peer had taken all that it wrote" in result.err


def test_limits_hold_while_a_connect_waits(user_world):
    user_world.stall(7)
    result = run(user_world, "dial(7)", "--timeout", "300ms").expect(124)
    assert result.report["usage"]["wall_us"] < 2_000_000


def test_a_connect_that_hangs_inside_the_jail_holds_up_nothing(user_world):
    user_world.serve(7, greet)
    code = """
        full = socket.create_server(("127.0.0.1", 8000), backlog=0)
        first = dial(8000, "127.0.0.1")
        threading.Thread(target=dial, args=(8000, "127.0.0.1"), daemon=True).start()
        time.sleep(0.1)
        print(dial(7).recv(5))
    """
    assert run(user_world, code, "--timeout", "5s").ok().out == "b'hello'\n"


def test_a_socket_that_the_supervisor_closes_last_does_not_linger(user_world):
    """The Supervisor holds a copy of a socket for as long as its connect waits."""
    user_world.stall(9)
    user_world.serve(7, greet)
    code = """
        deaf = socket.create_server(("127.0.0.1", 8000))
        client = socket.socket()
        waiting = threading.Thread(target=client.connect_ex, args=[("203.0.113.1", 9)])
        waiting.start()
        time.sleep(0.5)
        client.connect(("127.0.0.1", 8000))
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 15))
        client.send(bytes(1 << 24), socket.MSG_DONTWAIT)
        client.close()
        waiting.join()
        print(dial(7).recv(5))
    """
    result = run(user_world, code, "--net", "203.0.113.1:9", "--timeout", "12s")
    assert result.ok().out == "b'hello'\n"


def test_so_linger_is_set_only_where_it_waits_for_nothing(box):
    code = """
        import socket, struct
        client = socket.socket()
        for value in (1, 0), (1, 5), (1, 0), (1, -1), (0, 0):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", *value))
            print(client.getsockopt(socket.SOL_SOCKET, socket.SO_LINGER), end=" ")
        try:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, 1)
        except OSError as error:
            print(error.strerror)
    """
    assert box.python(code).ok().out == "1 0 1 0 0 Invalid argument\n"


def test_a_failure_after_a_connect_that_did_not_wait_is_a_reset(user_world):
    code = """
        client = dial(7, wait=False)
        client.settimeout(5)
        try:
            client.recv(1)
        except ConnectionError:
            print("failed")
    """
    result = run(user_world, code).ok()
    assert result.out == "failed\n"
    assert "cannot reach a.test:7: Connection refused" in result.err


@pytest.mark.users_in_turn
def test_a_thousand_connections_under_the_usual_limit(world, many_descriptors):
    world.serve(7, echo)
    code = """
        print(open("/proc/1/limits").read().split("Max open files")[1].split()[0])
        clients = [dial(7) for _ in range(1000)]
        for number, client in enumerate(clients):
            client.send(b"%d" % number)
        assert [int(client.recv(9)) for client in clients] == list(range(1000))
    """
    wrapper = with_descriptors(world, 1024, many_descriptors)
    assert run(world, code, wrapper=wrapper).ok().out == "1024\n"


COUNT = """
    clients = []
    try:
        while len(clients) < 5000:
            clients.append(dial(7 + len(clients) % 2))
    except OSError as error:
        print(len(clients), error.errno)
"""


def test_connections_past_the_cap_are_refused(user_world, many_descriptors):
    user_world.listen(7)
    user_world.listen(8)
    result = run(user_world, COUNT).ok()
    assert result.out == "4096 105\n"
    assert "a run may have 4096 open at once" in result.err


def test_running_out_of_descriptors_loses_no_evidence(user_world):
    user_world.listen(7)
    user_world.listen(8)
    result = run(user_world, COUNT, wrapper=with_descriptors(user_world, 256, 256)).ok()
    assert 50 < int(result.out.split()[0]) < 128
    assert "raise `ulimit -Hn`" in result.err
    assert result.outcome == {"kind": "Completed"}
