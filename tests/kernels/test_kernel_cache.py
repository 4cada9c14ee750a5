"""Compiled kernels are cached where they can be, and run where they cannot."""

import os
import subprocess
import sys

import pytest

HELPER = """
from polyergm.kernels.jit import jit_inline

@jit_inline
def get_increment():
    return {}
"""
KERNEL = """
from helper import get_increment
from polyergm.kernels.jit import jit_cached

@jit_cached
def add_increment(start):
    return start + get_increment()

print(add_increment(10), "loaded" if add_increment.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package_directory(tmp_path):
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    (tmp_path / "kernel.py").write_text(KERNEL)
    return tmp_path


def make_unwritable(directory):
    """Create a file at the directory's path, so that not even root can write into it."""
    directory.touch()


def run_kernel(package_directory):
    home = str(package_directory / "home")
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": home, "XDG_CACHE_HOME": home}
    command = [sys.executable, "-B", "-W", "error", package_directory / "kernel.py"]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_read_only_install_uses_the_user_cache_until_a_helper_changes(package_directory):
    make_unwritable(package_directory / "__pycache__")
    assert [run_kernel(package_directory), run_kernel(package_directory)] == [
        "11 compiled",
        "11 loaded",
    ]
    assert list((package_directory / "home").rglob("*.nbi"))
    (package_directory / "helper.py").write_text(HELPER.format(2))
    assert run_kernel(package_directory) == "12 compiled"


def test_kernels_run_without_a_writable_cache(package_directory):
    make_unwritable(package_directory / "__pycache__")
    make_unwritable(package_directory / "home")
    assert run_kernel(package_directory) == "11 compiled"
