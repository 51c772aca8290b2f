"""The cache of compiled kernels follows their source, and survives damage."""

import shutil

from tallybayes.kernels.jit import kernel_files
from tests.support.paths import PACKAGE
from tests.support.processes import python


def test_the_cache_is_keyed_on_every_file_with_compiled_code():
    compiled = {
        path
        for path in PACKAGE.rglob("*.py")
        if {"@kernel", "@helper", "@intrinsic"} & set(path.read_text().splitlines())
    }
    assert compiled <= set(kernel_files())


def test_the_cache_follows_a_helpers_file_and_survives_damage(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "tallybayes", ignore=shutil.ignore_patterns("__pycache__"))
    kernels, code = tmp_path / "tallybayes" / "kernels", "from tallybayes.kernels.outer import outer; print(outer())"
    helper = "from tallybayes.kernels.jit import helper\n@helper\ndef inner():\n    return {}\n"
    (kernels / "outer.py").write_text(
        "from .inner import inner\nfrom .jit import kernel\n@kernel\ndef outer():\n    return inner()\n"
    )
    for answer in (1, 22):
        (kernels / "inner.py").write_text(helper.format(answer))
        assert python(code, tmp_path, NUMBA_CACHE_DIR="cache").stdout == f"{answer}\n"
    for suffix in ("nbc", "nbi"):  # the machine code, and the index of it
        (path,) = (tmp_path / "cache").rglob(f"*.{suffix}")
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 4] + bytes(99) + content[len(content) // 4 + 99 :])
        assert python(code, tmp_path, NUMBA_CACHE_DIR="cache").stdout == "22\n"
