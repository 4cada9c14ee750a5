import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT


def run_process(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_works_outside_the_checkout(route, tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT / "polyergm", source / "polyergm")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    pip, offline = (
        (sys.executable, "-m", "pip"),
        ("--no-deps", "--no-build-isolation", "--no-index"),
    )
    if route == "wheel":
        run_process(*pip, "wheel", *offline, "-w", tmp_path, source)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org")
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            run_process(*git, *step)
        requirement = f"git+{source.as_uri()}"
    run_process(*pip, "install", *offline, "--target", target, requirement)
    (tmp_path / "path.json").write_text('{"degree": [1, 2, 2, 1]}')
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(target)}}
    assert str(target) in run_process(
        sys.executable, "-c", "import polyergm; print(polyergm)", **options
    )
    assert "boundary" in run_process(target / "bin/polyergm", "check", "path.json", **options)
    assert (target / "polyergm/py.typed").exists()
