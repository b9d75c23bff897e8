"""What the model server spends for a unit is the unit's (§5.4), and counts against its budget."""

import pytest
from harness import TIMEOUT
from model import StubServer, charged_s, client, cpu_s, start


def joules(result):
    return result.report["energy"][0]["estimated_uj"] / 1e6


@pytest.mark.users_in_turn
@pytest.mark.parametrize("work", ["burn", "burn_in_child"])
def test_s5_4_the_servers_work_is_in_the_receipt(box, work):
    server = StubServer(box)
    idle = client(box, "pass").ok()
    assert "model server" not in idle.report["energy"][0]["method"]
    before = cpu_s(server.process) - 0.04
    result = client(box, f"ask({{'work': '{work}', 'seconds': 0.4}})").ok()
    assert 0.38 <= charged_s(result) <= cpu_s(server.process) - before
    watts = joules(idle) / (idle.report["usage"]["cpu_us"] / 1e6)
    assert joules(result) > 0.7 * watts * (0.38 + result.report["usage"]["cpu_us"] / 1e6)
    assert result.report["energy"][0]["provenance"] != "HwShunt"
    box.joulebox("verify", result.bundle_path).ok()


def test_s5_4_what_it_does_for_another_between_requests_is_not_charged(user_box):
    StubServer(user_box)
    waiting = start(user_box, "ask({}); print(); input(); ask({})", stdin=-1)
    waiting.line()
    client(user_box, "ask({'work': 'burn', 'seconds': 0.4})").ok()
    assert charged_s(waiting.finish(b"\n").ok()) < 0.1


def test_s5_4_concurrent_shares_do_not_exceed_what_the_server_spent(user_box):
    server = StubServer(user_box)
    user_box.run("true").ok()
    before = cpu_s(server.process) - 0.04
    runs = [start(user_box, "ask({'work': 'burn_together', 'seconds': 0.25})") for _ in range(2)]
    shares = [charged_s(run.finish(timeout=4 * TIMEOUT).ok()) for run in runs]
    assert min(shares) >= 0.24 and sum(shares) <= cpu_s(server.process) - before


def test_a_run_that_was_killed_takes_no_share(user_box):
    server = StubServer(user_box)
    live = start(user_box, "print(); input(); ask({'work': 'burn', 'seconds': 0.3})", stdin=-1)
    live.line()
    killed = start(user_box, "ask({'work': 'meet'})")
    server.heard()
    killed.kill()
    killed.finish()
    assert charged_s(live.finish(b"\n").ok()) >= 0.29


@pytest.mark.users_in_turn
def test_s5_1_a_breach_of_the_budget_ends_the_run_and_cancels_the_request(box):
    server = StubServer(box)
    budget = 2 * joules(client(box, "ask({'work': 'burn', 'seconds': 0.1})").ok())
    server.heard()
    code = "ask({'work': 'burn_until_cancelled', 'seconds': 0})"
    result = client(box, code, "--energy", f"{round(budget * 1000)}mJ").expect(124)
    assert result.outcome == {"kind": "Terminated", "breach": "energy_budget_uj"}
    assert joules(result) > budget - 0.001 and charged_s(result) > 0.1
    assert [server.heard(), server.heard()][1] == "cancelled"


@pytest.mark.parametrize("ending", ["link.close(); input()", "os._exit(0)"], ids=["close", "exit"])
def test_s5_4_hanging_up_does_not_make_the_work_free(user_box, ending):
    server = StubServer(user_box)
    code = f"link = send({{'work': 'burn_until_cancelled', 'seconds': 0.3}}); input(); {ending}"
    process = start(user_box, code, stdin=-1)
    server.heard()
    process.stdin.write(b"\n")
    process.stdin.flush()
    assert server.heard() == "cancelled"
    assert charged_s(process.finish(b"\n").ok()) >= 0.29
