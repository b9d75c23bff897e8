"""The processor's meter, on a fake sensor. Only joulebox-rigged takes that for a real one."""

import contextlib
import json
import os
import stat

import pytest
from conftest import scratch_folder
from fake_sensor import FakeSensor
from harness import wait_until
from surface import expect_members

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs files that root owns")
SPIN = "while :; do :; done"


@pytest.fixture
def sensor():
    with scratch_folder("/var/tmp") as folder, contextlib.closing(FakeSensor(folder)) as made:
        yield made


@pytest.fixture
def rigged(user_box, sensor):
    user_box.binary = user_box.binary.with_name("joulebox-rigged")
    user_box.env |= sensor.env
    return user_box


def cpu(result):
    (record,) = result.report["energy"]
    return record


def over_sys(sensor):
    """A wrapper, beneath which the fake tree is /sys/class."""
    mount = f'mount --bind {sensor.folder}/class /sys/class && exec "$@"'
    return ["unshare", "--mount", "--propagation=private", "sh", "-c", mount, "-"]


def check(box, name):
    return next(c for c in box.joulebox("doctor", "--json").json["checks"] if c["name"] == name)


@needs_root
def test_s6_3_a_reserved_processor_is_measured_across_several_wraps(rigged, sensor):
    sensor.idle_watts = 100
    sensor.wrap_at(60_000_000)
    sensor.configure(reserved=True, max_watts=110)

    def attempt():
        before = sensor.energy_uj
        return rigged.run("sleep", "1.5", quiet=False).ok(), sensor.energy_uj - before

    result, drawn = sensor.steadily(attempt)
    assert cpu(result)["provenance"] == "HwShunt", cpu(result)
    assert 2 * sensor.range_uj < cpu(result)["measured_uj"] <= drawn
    assert "(measured)" in result.err
    assert result.attestation["devices"][0]["driver"].endswith("(stand-in)")
    rigged.joulebox("verify", "last").ok()


def test_s6_3_no_override_gives_the_real_program_a_measurement(box, sensor):
    sensor.configure(reserved=True)
    result = box.run("sleep", "0.15", env=sensor.env, quiet=False).ok()
    assert cpu(result)["provenance"] == "Estimator"
    assert "measured_uj" not in cpu(result)
    assert "powercap (package-0)" in cpu(result)["method"]
    assert "(estimated)" in result.err


@needs_root
def test_s6_3_nor_does_a_fake_tree_mounted_over_sys(make_box, sensor):
    box = make_box(0, **sensor.env)
    if box.host("unshare", "--mount", "true").status:
        pytest.skip("no mount namespace can be made here")
    sensor.host_file.write_text('{"format": "joulebox.host/1", "cpu": {"reserved": true}}')
    result = box.run("sleep", "0.15", wrapper=over_sys(sensor)).ok()
    assert "powercap (package-0)" in cpu(result)["method"]
    assert cpu(result)["provenance"] == "Estimator"
    assert result.attestation["devices"][0]["driver"].endswith("(stand-in)")


@needs_root
@pytest.mark.parametrize(("owner", "mode"), [(54321, 0o644), (0, 0o666)])
def test_s6_3_only_roots_file_reserves(rigged, sensor, owner, mode):
    sensor.configure(reserved=True)
    os.chown(sensor.host_file, owner, owner)
    sensor.host_file.chmod(mode)
    result = sensor.steadily(lambda: rigged.run("sleep", "0.15", quiet=False).ok())
    assert cpu(result)["provenance"] == "ModelBased"
    assert "only a host file of root's" in cpu(result)["method"]
    assert "(modelled)" in result.err


def test_s6_3_a_user_namespace_does_not_make_a_file_roots(rigged, sensor):
    wrapper = ["unshare", "--map-root-user"]
    if rigged.uid == 0 or rigged.host(*wrapper, "true").status:
        pytest.skip("it needs an ordinary user who can make a user namespace")
    sensor.configure(reserved=True)
    os.chown(sensor.host_file, rigged.uid, -1)
    result = sensor.steadily(lambda: rigged.run("sleep", "0.15", wrapper=wrapper).ok())
    assert cpu(result)["provenance"] == "ModelBased"
    assert "only a host file of root's" in cpu(result)["method"]


@needs_root
def test_s6_3_another_users_run_breaks_a_reservation(rigged, make_box, sensor):
    sensor.configure(reserved=True)
    other = make_box(0, **sensor.env).popen("sh", "-c", "echo; exec sleep 30")
    other.line()
    record = cpu(sensor.steadily(lambda: rigged.run("sleep", "0.15").ok()))
    assert (record["provenance"], record.get("measured_uj")) == ("ModelBased", None)
    assert "another run broke the reservation" in record["method"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [("steps back", "stepped back"), ("sticks", "stood still"), ("fails", "could not be read")],
)
def test_s5_1_the_budget_holds_after_the_sensor_fails(rigged, sensor, fault, words):
    sensor.configure(reserved=True)
    sensor.idle_watts = 1

    def attempt():
        sensor.fault = None
        moved = sensor.energy_uj + 20_000
        wait_until(lambda: sensor.energy_uj > moved)
        script = f"echo; read go; sleep 0.3; {SPIN}"
        process = rigged.popen("--energy", "0.6J", "sh", "-c", script, stdin=-1)
        process.line()
        sensor.fault = fault
        return process.finish(b"\n")

    result = sensor.steadily(attempt).expect(124)
    assert "energy_budget_uj" in result.outcome.values()
    assert cpu(result)["provenance"] == "Estimator"
    assert "measured_uj" not in cpu(result)
    assert words in cpu(result)["method"]
    assert cpu(result)["estimated_uj"] > 600_000


@needs_root
def test_s5_1_a_reserved_run_is_charged_the_reading_and_the_true_figure_is_sealed(rigged, sensor):
    sensor.configure(reserved=True)
    result = sensor.steadily(lambda: rigged.run("--energy", "8J", "sleep", 2)).expect(124)
    assert cpu(result)["provenance"] == "HwShunt"
    assert cpu(result)["measured_uj"] > 8_000_000


def test_s5_1_a_neighbour_cannot_spend_the_budget_but_the_unit_can(rigged, sensor):
    sensor.foreign_threads = 8
    asleep = sensor.steadily(lambda: rigged.run("--energy", "3J", "sleep", "0.3")).ok()
    busy = sensor.steadily(lambda: rigged.sh(SPIN, "--energy", "3J")).expect(124)
    assert cpu(asleep)["provenance"] == cpu(busy)["provenance"] == "ModelBased"
    assert cpu(asleep)["estimated_uj"] < 3_000_000 < cpu(busy)["estimated_uj"]


def test_concurrent_supervisors_share_one_reading(rigged, sensor):
    """The fake host shows no CPU time, so that each run alone would take all the energy."""
    sensor.idle_watts = 5000
    sensor.configure(max_watts=10000)
    rigged.run("true").ok()

    def attempt():
        before = sensor.energy_uj
        runs = [rigged.popen("--timeout", "500ms", "sh", "-c", SPIN) for _ in range(3)]
        return [cpu(run.finish().expect(124)) for run in runs], sensor.energy_uj - before

    records, drawn = sensor.steadily(attempt)
    assert {record["provenance"] for record in records} == {"ModelBased"}
    assert 5000 * 250_000 < sum(record["estimated_uj"] for record in records) <= drawn


def test_s6_3_a_run_shorter_than_the_sensors_period_is_estimated(rigged, sensor):
    chip = sensor.folder / "class/hwmon/hwmon0"
    chip.mkdir(parents=True)
    (chip / "name").write_text("slow\n")
    (chip / "energy1_input").symlink_to(sensor.counter)
    sensor.configure(
        reserved=True, hwmon={"name": "slow", "channel": "energy1_input", "period_ms": 60000}
    )
    record = cpu(rigged.run("true").ok())
    assert record["provenance"] == "Estimator"
    assert record["estimated_uj"] > 0
    assert "too short for hwmon (slow energy1_input)" in record["method"]


def test_without_a_sensor_runs_are_estimated_and_calibrate_refuses(box):
    host = {"format": "joulebox.host/1", "sysfs": str(box.home)}
    box.env["JOULEBOX_CONFIG"] = box.write("host.json", json.dumps(host))
    assert "because this host has no energy sensor" in cpu(box.run("true").ok())["method"]
    assert "nothing to calibrate against" in box.joulebox("calibrate").expect(1).err
    assert not (box.state / "calibration.json").exists()


def test_a_bad_host_file_refuses_the_run_by_line(user_box):
    text = '// ours\n{"format": "joulebox.host/1",\n"cpu": {"reserve": true}}'
    user_box.env["JOULEBOX_CONFIG"] = user_box.write("host.json", text)
    assert "host.json: line 3: cpu: unknown key" in user_box.run("true").expect(125).err
    user_box.env["JOULEBOX_CONFIG"] = "gone.json"
    assert "JOULEBOX_CONFIG: gone.json" in user_box.run("true").expect(125).err


@needs_root
def test_s7_4_no_grant_shows_the_unit_the_counter_that_meters_it(make_box, sensor):
    box = make_box(0)
    if box.host("unshare", "--mount", "true").status:
        pytest.skip("no mount namespace can be made here")
    counter = "/sys/class/powercap/intel-rapl:0/energy_uj"
    assert int(box.host(*over_sys(sensor), "cat", counter).ok().out) > 0
    for options in ["--tier", "S1"], ["--tier", "S1", "--read", "/"], [], ["--read", "/"]:
        result = box.run(*options, "cat", counter, wrapper=over_sys(sensor)).expect(1)
        assert result.out == "" and "powercap (package-0)" in cpu(result)["method"]
    box.run("--read", counter, "true", wrapper=over_sys(sensor)).expect(125)


@needs_root
def test_s7_4_the_publisher_serves_its_group_and_neither_others_nor_the_unit(
    rigged, make_box, sensor
):
    sensor.counter.chmod(0o400)
    sensor.configure(reserved=True)
    assert "this user may not read powercap" in cpu(rigged.run("true").ok())["method"]
    assert "joulebox-sensor" in check(rigged, "meter")["remedy"]
    assert "joulebox doctor" in rigged.joulebox("calibrate").expect(1).err
    publisher = rigged.binary.with_name("joulebox-sensor")
    assert "may not read" in rigged.host(publisher).expect(1).err

    root = make_box(0, **sensor.env)
    published = sensor.folder / "run/joulebox-sensor/energy"

    def attempt():
        published.unlink(missing_ok=True)
        with root.spawn(publisher, group=rigged.uid) as service:
            try:
                wait_until(lambda: published.exists() and published.read_text())
                script = f"sleep 0.6; cat {published}"
                return rigged.sh(script, "--read", sensor.folder)
            finally:
                service.kill()

    result = sensor.steadily(attempt).expect(1)
    assert not result.out
    assert cpu(result)["provenance"] == "HwShunt", cpu(result)
    assert "joulebox-sensor (package-0)" in cpu(result)["method"]
    assert stat.S_IMODE(published.stat().st_mode) == 0o640
    assert rigged.host("cat", published).ok().out.startswith("joulebox.sensor/1\n")
    bare = rigged.run("--tier", "S1", "--read", sensor.folder, "cat", published)
    assert (bare.status, bare.out) == (1, "")
    assert root.host("cat", published).ok().out
    assert not root.run("--read", sensor.folder, "cat", published).expect(1).out
    outsider = make_box(rigged.uid + 1, **sensor.env)
    assert "may not read powercap" in cpu(outsider.run("true").ok())["method"]


def calibrate(box, sensor, *options):
    def attempt():
        process = box.spawn(box.binary, "calibrate", "--step", "200ms", *options, preexec_fn=pin)
        sensor.watched = process.pid
        return process.finish()

    def pin():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    return sensor.steadily(attempt)


def test_s6_3_only_a_calibrated_model_is_model_based(rigged, sensor):
    sensor.thread_watts = 400
    assert check(rigged, "calibration")["status"] == "limited"
    model = calibrate(rigged, sensor, "--json").ok().json
    expect_members("calibrate", model)
    stored = rigged.state / "calibration.json"
    assert json.loads(stored.read_text()) == model
    idle, busy = model["points"]
    assert 20_000 < idle["power_mw"] < 60_000
    assert 200 < (busy["power_mw"] - idle["power_mw"]) / busy["millithreads"] < 800
    assert check(rigged, "calibration")["status"] == "ok"

    sensor.counter.chmod(0)  # the model needs no access to the sensor
    record = cpu(rigged.run("true").ok())
    assert record["provenance"] == "ModelBased"
    assert "calibrated power" in record["method"]
    real = rigged.binary.with_name("joulebox")
    assert "(estimated)" in rigged.host(real, "run", "true").ok().err

    stored.rename(sensor.folder / "calibration.json")
    assert cpu(rigged.run("true").ok())["provenance"] == "ModelBased"
    for text, words in [
        (json.dumps(model | {"cpu": "Another"}), "is for another processor"),
        (json.dumps(model | {"threads": model["threads"] + 1}), "is for another processor"),
        (json.dumps(model | {"format": "joulebox.calibration/2"}), "this build reads"),
        ("{", "calibration.json: line 1"),
    ]:
        stored.write_text(text)
        record = cpu(rigged.run("true").ok())
        assert record["provenance"] == "Estimator"
        assert words in record["method"]


@needs_root
@pytest.mark.parametrize(
    ("owner", "overridden", "provenance"),
    [(0, False, "ModelBased"), (54321, False, "Estimator"), (0, True, "Estimator")],
)
def test_s6_3_a_shared_calibration_must_be_roots_and_for_this_hosts_sensor(
    make_box, sensor, owner, overridden, provenance
):
    """The real program, beside a sensor that it cannot read."""
    box = make_box(0, **sensor.env)
    if box.host("unshare", "--mount", "true").status:
        pytest.skip("no mount namespace can be made here")
    model = {
        "format": "joulebox.calibration/1",
        "cpu": box.run("true").ok().attestation["devices"][0]["model"],
        "threads": os.cpu_count(),
        "covers": "package-0",
        "points": [{"millithreads": 0, "power_mw": 1}, {"millithreads": 1000, "power_mw": 9}],
        "median_error_permille": 0,
        "worst_error_permille": 0,
    }
    shared = sensor.folder / "calibration.json"
    shared.write_text(json.dumps(model))
    os.chown(shared, owner, owner)
    sensor.counter.unlink()
    if not overridden:
        sensor.host_file.write_text('{"format": "joulebox.host/1", "cpu": {"sensor": "powercap"}}')
    record = cpu(box.run("true", wrapper=over_sys(sensor)).ok())
    assert "calibrated power" in record["method"]
    assert record["provenance"] == provenance


@pytest.mark.parametrize(
    ("change", "words"),
    [({"foreign_threads": 4096}, "other work keeps"), ({"fault": "sticks"}, "stood still")],
)
def test_calibrate_refuses_what_it_cannot_fit(rigged, sensor, change, words):
    vars(sensor).update(change, thread_watts=0)
    assert words in calibrate(rigged, sensor).expect(1).err
    assert not (rigged.state / "calibration.json").exists()
    assert "--step must be" in rigged.joulebox("calibrate", "--step", "1ms").expect(2).err


def test_doctor_names_the_sensor_and_tries_it(rigged, sensor):
    found = sensor.steadily(lambda: check(rigged, "meter"))
    assert (found["status"], found["method"]) == ("ok", "ModelBased")
    assert "powercap (package-0)" in found["detail"]
    sensor.fault = "sticks"
    assert "stood still" in check(rigged, "meter")["detail"]
