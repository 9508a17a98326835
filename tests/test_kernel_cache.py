import os
import subprocess
import sys

KERNEL = "from foresight_isaac.geometry.jit import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


def test_an_edit_reaches_the_cached_kernels_of_other_files(tmp_path):
    (tmp_path / "outer.py").write_text(KERNEL.format("from middle import middle", "f", "middle()"))
    (tmp_path / "middle.py").write_text(KERNEL.format("from inner import g", "middle", "g()"))
    command = [sys.executable, "-B", "-c", "import outer; print(outer.f())"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for value in (1, 2):
        (tmp_path / "inner.py").write_text(KERNEL.format("", "g", value))
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment)) == value
    assert list(tmp_path.glob("cache/**/outer*.nbc"))
