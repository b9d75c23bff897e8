"""Real CUDA programs in the jail, beside NVML read directly. They need one idle NVIDIA GPU."""

import bisect
import ctypes
import importlib.util
import shutil
import statistics
import sys
import threading
import time
from pathlib import Path

import pytest
from accelerators import IN_HOSTS_PID_NAMESPACE, JOULE, record_of
from harness import wait_until
from model import StubServer, client, name_server

pytestmark = pytest.mark.slow

PATIENCE = 120
needs_hosts_pids = pytest.mark.skipif(
    not IN_HOSTS_PID_NAMESPACE, reason="in a container no GPU is reserved, nor its users told apart"
)


class Nvml:
    def __init__(self):
        try:
            self.library = ctypes.CDLL("libnvidia-ml.so.1")
        except OSError:
            pytest.skip("there is no NVIDIA GPU: libnvidia-ml.so.1 is not installed")
        count = ctypes.c_uint()
        if self.library.nvmlInit_v2() or self.library.nvmlDeviceGetCount_v2(ctypes.byref(count)):
            pytest.skip("there is no NVIDIA GPU: NVML does not start")
        if count.value != 1:
            pytest.skip(f"one NVIDIA GPU is needed, and NVML lists {count.value}")
        self.gpu = ctypes.c_void_p()
        assert self.library.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(self.gpu)) == 0
        if self.energy_uj() is None:
            pytest.skip("this GPU has no energy counter")

    def text(self, function, *arguments):
        out = ctypes.create_string_buffer(96)
        assert getattr(self.library, function)(*arguments, out, len(out)) == 0
        return out.value.decode()

    def energy_uj(self):
        out = ctypes.c_ulonglong()
        failed = self.library.nvmlDeviceGetTotalEnergyConsumption(self.gpu, ctypes.byref(out))
        return None if failed else out.value * 1000

    def processes(self):
        count = ctypes.c_uint()
        self.library.nvmlDeviceGetComputeRunningProcesses_v3(self.gpu, ctypes.byref(count), None)
        return count.value


class Counter(threading.Thread):
    """Notes each step of the counter, so that it can be interpolated at a run's attested times."""

    def __init__(self, nvml):
        super().__init__()
        self.nvml = nvml
        self.steps = []
        self.over = threading.Event()

    def run(self):
        last = self.nvml.energy_uj()
        while not self.over.wait(0.01):
            if (energy := self.nvml.energy_uj()) != last:
                self.steps.append((time.time_ns() // 1000, energy))
            last = energy

    def at(self, time_us):
        wait_until(lambda: self.steps[-1][0] > time_us)
        index = bisect.bisect(self.steps, time_us, key=lambda step: step[0])
        (before, low), (after, high) = self.steps[index - 1 : index + 1]
        return low + (high - low) * (time_us - before) / (after - before)

    def compare(self, name, *results):
        """What the runs sealed together, over what was counted from their start to their end."""
        start = min(result.attestation["started_at_us"] for result in results)
        end = max(result.attestation["finished_at_us"] for result in results)
        direct = self.at(end) - self.at(start)
        sealed = [sealed_uj(result) for result in results]
        figures = " + ".join(f"{figure / JOULE:.1f}" for figure in sealed)
        print(
            f"\n{name}: {(end - start) / 1e6:.3f} s, {figures} J sealed as "
            f"{record_of(results[0])['provenance']}, {direct / JOULE:.1f} J counted"
        )
        return sum(sealed) / direct


def sealed_uj(result):
    record = record_of(result)
    return record.get("measured_uj", record["estimated_uj"])


@pytest.fixture(scope="module")
def nvml():
    return Nvml()


@pytest.fixture
def counter(nvml):
    wait_until(lambda: not nvml.processes())
    thread = Counter(nvml)
    thread.start()
    try:
        wait_until(lambda: thread.steps)
        yield thread
    finally:
        thread.over.set()
        thread.join()


@pytest.fixture
def cuda(nvml, probe):
    return probe("cuda", "-ldl")


@pytest.fixture
def neighbour(user_box, nvml, counter, cuda):
    """A process outside any jail, which keeps the GPU busy."""
    user_box.spawn(cuda, PATIENCE)
    wait_until(nvml.processes)


def on_gpu(box, *args, status=0):
    result = box.run("--device", "gpu", *args, timeout=PATIENCE).expect(status)
    box.joulebox("verify", result.bundle_path).ok()
    return result


def test_the_cuda_program_builds_and_finds_no_gpu_without_the_grant(box, probe):
    result = box.run(probe("cuda", "-ldl"), "0")
    assert (result.status, result.err.split()[0]) in ((1, "cuInit:"), (2, "libcuda.so.1"))


def test_s6_2_a_cuda_program_runs_and_its_energy_is_what_nvml_counted(box, nvml, counter, cuda):
    result = on_gpu(box, cuda, 8)
    record = record_of(result)
    assert result.out.split() == ["1", nvml.text("nvmlDeviceGetUUID", nvml.gpu)]
    assert record["model"] == nvml.text("nvmlDeviceGetName", nvml.gpu)
    assert record["driver"] == "nvidia/" + nvml.text("nvmlSystemGetDriverVersion")
    assert "probes" not in result.attestation
    assert record["provenance"] == ("HwShunt" if IN_HOSTS_PID_NAMESPACE else "ModelBased"), record
    assert 0.97 < counter.compare("busy", result) < 1.03


@pytest.mark.parametrize(
    ("script", "error"), [("$0 0", 0.7), ("sleep 3", 0.1), ("sleep 0.1", 0.3), ("true", 0.9)]
)
def test_s6_3_a_short_or_idle_run_is_charged_about_what_was_counted(
    user_box, counter, cuda, script, error
):
    result = on_gpu(user_box, "--read", cuda, "sh", "-c", script, cuda)
    assert abs(counter.compare(script, result) - 1) < error


def test_s5_1_a_cuda_program_is_ended_by_its_budget(box, nvml, counter, cuda):
    result = on_gpu(box, "--energy", "1000J", cuda, 100, status=124)
    assert result.outcome["breach"] == "energy_budget_uj"
    assert 0.9 < counter.compare("a budget of 1000 J", result) < 1.1
    assert 1000 * JOULE <= sealed_uj(result) < 1200 * JOULE
    wait_until(lambda: not nvml.processes())


@needs_hosts_pids
def test_s6_3_two_runs_divide_what_was_counted(make_box, user_box, counter, cuda):
    runs = [box.popen("--device", "gpu", cuda, 8) for box in (user_box, make_box())]
    results = [run.finish(timeout=PATIENCE).ok() for run in runs]
    assert 0.85 < counter.compare("two runs", *results) < 1.05
    # An H200 gave 1.57: see docs/devices.md.
    assert 0.5 < sealed_uj(results[0]) / sealed_uj(results[1]) < 2
    assert {record_of(result)["provenance"] for result in results} == {"ModelBased"}


@needs_hosts_pids
@pytest.mark.usefixtures("neighbour")
@pytest.mark.parametrize(("script", "least", "most"), [("$0 8", 0.35, 0.6), ("sleep 2", 0, 0.001)])
def test_s6_3_a_neighbours_work_is_not_charged(user_box, counter, cuda, script, least, most):
    result = on_gpu(user_box, "--read", cuda, "sh", "-c", script, cuda)
    assert "another process used the device" in record_of(result)["method"]
    assert least < counter.compare(f"{script}, beside a neighbour", result) < most


@needs_hosts_pids
def test_s5_4_a_model_servers_work_on_the_gpu_is_charged(user_box, counter, cuda):
    name_server(user_box, StubServer(user_box).address, "Gpu")
    code = f"assert ask({{'work': 'run', 'argv': ['{cuda}', '5']}}).status == 200"
    result = client(user_box, code, "--device", "gpu").ok()
    assert record_of(result)["provenance"] == "ModelBased"
    assert 0.8 < counter.compare("a model server", result) < 1.05


def test_nvidia_smi_shows_the_gpu_only_under_the_grant(box, nvml):
    program = shutil.which("nvidia-smi") or pytest.skip("nvidia-smi is not installed")
    uuid = nvml.text("nvmlDeviceGetUUID", nvml.gpu)
    assert uuid in on_gpu(box, program, "-L").out
    assert uuid not in box.run(program, "-L").out


@pytest.mark.usefixtures("neighbour")
def test_the_drivers_list_of_gpus_in_use_is_hidden(user_box, nvml):
    folder = Path("/proc/driver/nvidia-uvm/gpus")
    uuid = nvml.text("nvmlDeviceGetUUID", nvml.gpu)
    wait_until(lambda: any(uuid in path.name for path in folder.iterdir()))
    assert user_box.run("ls", folder).ok().out == on_gpu(user_box, "ls", folder).out == ""


TRAINING = """
import torch
torch.manual_seed(0)
x = torch.randn(512, 3, 16, 16)
flat = x.flatten(1)
assert torch.allclose((flat.cuda() @ flat.cuda().T).cpu(), flat @ flat.T, atol=0.01)
data = torch.utils.data.TensorDataset(x, (x.mean((1, 2, 3)) > 0).long())
layers = torch.nn.Conv2d(3, 8, 3), torch.nn.Flatten(), torch.nn.Linear(8 * 14 * 14, 2)
model = torch.nn.Sequential(*layers).cuda()
optimiser = torch.optim.Adam(model.parameters())
for _ in range(4):
    for inputs, labels in torch.utils.data.DataLoader(data, 64, num_workers=2, pin_memory=True):
        loss = torch.nn.functional.cross_entropy(model(inputs.cuda()), labels.cuda())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        print(loss.item())
"""


@pytest.mark.usefixtures("nvml")
def test_pytorch_trains_a_model(box):
    torch = importlib.util.find_spec("torch") or pytest.skip("this Python has no PyTorch")
    folders = {sys.prefix, sys.base_prefix, Path(torch.origin).parents[1]}
    reads = [f"--read={folder}" for folder in folders]
    result = on_gpu(box, *reads, "--memory", "16G", "--", sys.executable, "-c", TRAINING)
    losses = [float(line) for line in result.out.split()]
    assert statistics.mean(losses[-8:]) < 0.8 * statistics.mean(losses[:8])
    assert "probes" not in result.attestation
