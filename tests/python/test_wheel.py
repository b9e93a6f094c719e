"""Builds the wheel and installs it in a new environment, as `pip install` would."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

import fresh

SOURCE = Path(__file__).parents[2]
CUDA_HEADERS = Path(sys.prefix, "cuda-headers")
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
CLEAN = {"PYTHONPATH": None}


def build_wheel(directory, *defines, env=None, status=0):
    # Neither optimisation nor a CUDA toolkit: one is slow, and users seldom have the other.
    defines = [*defines, "CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON", "CMAKE_C_FLAGS_DEBUG="]
    settings = ["cmake.build-type=Debug", *(f"cmake.define.{define}" for define in defines)]
    command = [*PIP, "wheel", "--no-build-isolation", "--no-index", "-w", directory, SOURCE]
    command += [f"--config-settings={setting}" for setting in settings]
    env = {"PYTHONPATH": CUDA_HEADERS, **(env or {})}
    return fresh.run_command(*command, env=env, status=status)


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Its bin directory. It can import the tests' own NumPy and TensorFlow."""
    root = tmp_path_factory.mktemp("wheel")
    build_wheel(root)
    fresh.run_command(sys.executable, "-m", "venv", "--without-pip", root / "venv")
    (wheel,) = root.glob("spillway_lms-*-py3-none-linux_*.whl")
    python = root / "venv/bin/python"
    fresh.run_command(*PIP, "--python", python, "install", "--no-index", wheel, env=CLEAN)
    (packages,) = root.glob("venv/lib/python*/site-packages")
    (packages / "tests.pth").write_text(sysconfig.get_path("purelib"))
    yield python.parent
    shutil.rmtree(root)


def test_the_command_has_its_benchmark(venv):
    command = (venv / "spillway", "bench", "sweep", "--policy=lru", "--workload-size=64M")
    assert "lru" in fresh.run_command(*command, env=CLEAN).stdout


@pytest.mark.skipif(not CUDA_HEADERS.exists(), reason="needs scripts/python-env's CUDA headers")
def test_it_has_the_gpu_back_ends_with_no_toolkit(venv):
    report = json.loads(fresh.run_command(venv / "spillway", "doctor", "--json", env=CLEAN).stdout)
    assert report["cuda"]["built"]


def test_the_variable_alone_enables_it(venv):
    script = """
        import sys
        print(sorted(name for name in sys.modules if name.startswith(("spillway", "ctypes"))))
        import numpy, spillway
        numpy.ones(2 << 20)
        print(spillway.stats().peak_allocated_bytes >> 20, spillway.stats().ram.budget_bytes >> 20)
    """
    waiting = "['spillway', 'spillway._imports', 'spillway._startup']"
    for value, output in (("1", f"{waiting}\n16 99\n"), ("", "[]\n0 0\n"), ("maybe", "0 0\n")):
        env = {**CLEAN, "SPILLWAY_ENABLE": value, "SPILLWAY_RAM": "99M"}
        done = fresh.run(script, python=venv / "python", env=env)
        assert done.stdout.endswith(output)
        assert ("SPILLWAY_ENABLE" in done.stderr) == (value == "maybe")


def test_it_ships_all_that_the_adapter_is_built_from(venv, adapter):
    """The cache's key covers every source and header, so the same file means the same inputs."""
    script = """
        import spillway, tensorflow as tf
        spillway.enable(ram="8M")
        total = tf.reduce_sum(tf.ones(8 << 20) + 1)
        print(int(total), spillway.stats().disk.peak_bytes > 0, open("/proc/self/maps").read())
    """
    done = fresh.run(script, python=venv / "python", env={**CLEAN, "CXX": "no-such-compiler"})
    assert done.stdout.startswith(f"{16 << 20} True")
    assert adapter in done.stdout and str(fresh.BUILD / "lib") not in done.stdout


def test_missing_libraries_are_all_named(tmp_path):
    done = build_wheel(tmp_path, env={"PKG_CONFIG_LIBDIR": tmp_path}, status=1)
    output = " ".join((done.stdout + done.stderr).split())
    assert "development packages of: hwloc, popt, jansson, zlib" in output
    assert "apt install" in output
