"""Source files as people save them."""

import subprocess
import sys

import numpy as np
import pytest

from pypto_pro.language.parser import ParserError
from support import faults
from support.sources import import_source

SOURCE = '''# 内核
import pypto_pro.language as pl

def 工厂(步长):
    @pl.jit(
        name="内核",
    )
    def 内核(输出: pl.Tensor[[4], pl.DT_INT64], n: pl.DT_INT64):
        """一段说明,
从第零列开始。"""
# 第零列的注释
        with pl.section_vector():
            for 序号 in pl.range(n):
                输出[序号] = 序号 * \\
                    步长  # 续行
            输出[n - 1] += 1; 输出[4 - n] += 0  # faults
    return 内核

@pl.jit
def broken(n: pl.DT_INT64):
    值 = n + 没有
'''

SAVED = {
    "plain": SOURCE.encode(),
    "crlf": SOURCE.replace("\n", "\r\n").encode(),
    "cr": SOURCE.replace("\n", "\r").encode(),
    "bom": SOURCE.encode("utf-8-sig"),
    "gbk": SOURCE.replace("# 内核", "# -*- coding: gbk -*-", 1).encode("gbk"),
    "tabs": SOURCE.replace("    ", "\t").encode(),
    "form feed": SOURCE.replace("# 内核", "\f# 内核\u2028", 1).encode(),
    "no final newline": SOURCE.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_each_form_gives_the_same_results_and_lines(tmp_path, form):
    module = import_source(tmp_path, SAVED[form], "我的 kernel file")
    out = np.zeros(4, np.int64)
    module.工厂(3)(out, 4)
    assert out.tolist() == [0, 3, 6, 10]
    with faults("out-of-bounds", match="输出"):
        module.工厂(3)(out, 0)
    with pytest.raises(ParserError, match="没有") as caught:
        module.broken(1)
    assert (caught.value.span["line"], caught.value.span["column"]) == (21, 10 if form == "tabs" else 13)


def test_a_file_may_change_or_go_after_import(tmp_path):
    kernels = []
    for value in (1, 22):
        source = f"import pypto_pro.language as pl\n@pl.jit\ndef kernel(out: pl.Tensor[[1], pl.DT_INT64]):\n    out[0] = {value}\n"
        kernels.append(import_source(tmp_path, source, "same_name").kernel)
    (tmp_path / "same_name.py").unlink()
    outs = np.zeros((2, 1), np.int64)
    for kernel, out in zip(kernels, outs, strict=True):
        kernel(out)
    assert outs.ravel().tolist() == [1, 22]


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="Python keeps the source of -c")
def test_without_source_the_error_says_what_to_do():
    program = "import pypto_pro.language as pl\n@pl.jit\ndef k(n: pl.DT_INT64): pass\nk(1)"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "UnsupportedFeatureError" in result.stderr
    assert "put the code in a .py file" in result.stderr


HELPER = "def helper(v):\n    return v + 1.0\n"
CALLER = "import pypto_pro.language as pl\n@pl.jit\ndef kernel(out: pl.Tensor[[1], pl.DT_FP32]):\n    with pl.section_vector(): out[0] = helper(1.0 * pl.get_block_num())\n"


def launch(kernel):
    out = np.ones(1, np.float32)
    kernel(out)
    return out[0]


@pytest.mark.parametrize(
    ("old", "new"), [("1.0", "2.0"), ("1.0", "1"), ("+", "-"), ("def", "\ndef"), (":", "")]
)
def test_a_helper_whose_file_was_edited_is_refused(tmp_path, old, new):
    library, caller = import_source(tmp_path, HELPER, "library"), import_source(tmp_path, CALLER)
    caller.helper = library.helper
    (tmp_path / "library.py").write_text(HELPER.replace(old, new))
    with pytest.raises(ParserError, match="edited") as caught:
        launch(caller.kernel)
    assert caught.value.span["line"] == 4


def test_an_edit_elsewhere_in_the_file_does_no_harm(tmp_path):
    library, caller = import_source(tmp_path, HELPER, "library"), import_source(tmp_path, CALLER)
    caller.helper = library.helper
    (tmp_path / "library.py").write_text(HELPER.replace("1.0", "1.0  # one") + "OTHER = 2\n")
    assert launch(caller.kernel) == 2


def test_a_helper_in_the_kernels_own_file_is_read_as_it_was(tmp_path):
    module = import_source(tmp_path, CALLER + HELPER, "both")
    (tmp_path / "both.py").write_text(CALLER + HELPER.replace("1.0", "20.0"))
    assert launch(module.kernel) == 2


def test_a_kernel_that_is_decorated_after_an_edit_is_refused(tmp_path):
    source = CALLER.replace("@pl.jit\n", "") + HELPER
    module = import_source(tmp_path, source, "late")
    (tmp_path / "late.py").write_text(source.replace("out[0] =", "out[0] +="))
    with pytest.raises(ParserError, match="edited"):
        launch(module.pl.jit(module.kernel))
