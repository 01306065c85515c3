import os
import subprocess
import sys

import pytest


def test_a_cached_kernel_sees_an_edited_constant_of_another_file(tmp_path):
    (tmp_path / "scaled.py").write_text(
        "from lgei.core.jit import kernel\n"
        "from factor import FACTOR\n"
        "print(kernel(lambda x: FACTOR * x)(7))\n"
    )
    for factor in (2, 30):
        (tmp_path / "factor.py").write_text(f"FACTOR = {factor}")
        stdout = subprocess.check_output([sys.executable, tmp_path / "scaled.py"], text=True)
        assert int(stdout) == 7 * factor


def test_a_cached_kernel_allocates_without_loading_the_compiler(tmp_path):
    (tmp_path / "ones.py").write_text(
        "import sys, numpy as np\n"
        "from lgei.core.jit import kernel\n"
        "print(kernel(lambda n: len(np.ones(n)))(7), 'numba.np.linalg' in sys.modules)\n"
    )
    runs = [subprocess.check_output([sys.executable, tmp_path / "ones.py"]) for _ in range(2)]
    assert [run.split() for run in runs] == [[b"7", b"True"], [b"7", b"False"]]


def run_kernel(directory, **environment):
    script = directory / "double.py"
    if not script.exists():
        script.write_text("from lgei.core.jit import kernel\nprint(kernel(lambda x: 2 * x)(7))\n")
    command = [sys.executable, script]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_an_empty_cache_file_is_compiled_again(tmp_path, suffix):
    run_kernel(tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
    (cache_path,) = tmp_path.rglob(f"*{suffix}")
    cache_path.write_bytes(b"")
    assert run_kernel(tmp_path, NUMBA_CACHE_DIR=str(tmp_path)).stdout == "14\n"
    assert cache_path.stat().st_size


def test_a_kernel_runs_when_no_cache_directory_is_writable(tmp_path):
    (path := tmp_path / "__pycache__").touch()  # A file, so that even root cannot write under it.
    names = "NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"
    assert run_kernel(tmp_path, **dict.fromkeys(names, str(path))).stdout == "14\n"


def test_interpreted_kernels_are_refused(tmp_path):
    assert "LgeiError: NUMBA_DISABLE_JIT" in run_kernel(tmp_path, NUMBA_DISABLE_JIT="1").stderr
