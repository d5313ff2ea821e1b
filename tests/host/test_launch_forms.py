"""Brackets, block counts, the order of checks, and the kernel object."""

import pickle
import warnings

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.runtime import platform
from pypto_pro.runtime._streams import Stream
from support.host import Counts, blocks_run, count_cube_blocks, count_mixed_blocks, count_vector_blocks

LIMITS = [(count_vector_blocks, 2), (count_cube_blocks, 1), (count_mixed_blocks, 1)]


@pytest.fixture(params=[28, 32])
def cores(request, monkeypatch):
    monkeypatch.setattr(platform, "_cached", None)
    monkeypatch.setenv("PYPTO_PRO_CORES", str(request.param))
    return request.param


def test_each_form_gives_its_block_count(engine):
    kernel = count_vector_blocks
    forms = [kernel, kernel[3], kernel[None, 4], kernel[Stream(), 5]]
    assert [blocks_run(form) for form in forms * 2] == [1, 3, 4, 5] * 2


@pytest.mark.parametrize("brackets", [(), (None,), (None, 1, {}), (None, 1, {}, {}), (None, 1, 2, 3, 4)])
def test_brackets_of_the_wrong_length(brackets):
    with pytest.raises(ValueError, match="block_dim"):
        count_vector_blocks[brackets]


@pytest.mark.parametrize("block_dim", [0, -1, True, 2.0, None, "2", np.int64(2)])
def test_block_dim_is_a_positive_int(block_dim):
    with pytest.raises(ValueError, match="block_dim must be"):
        blocks_run(count_vector_blocks[None, block_dim])


def test_a_stream_is_none_or_a_stream():
    with pytest.raises(TypeError, match="stream"):
        blocks_run(count_vector_blocks[0, 1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kernel", "per_core"), LIMITS)
def test_block_dim_is_lowered_to_the_parts_cores(kernel, per_core, cores):
    limit = cores * per_core
    assert blocks_run(kernel[limit]) == limit
    with pytest.warns(RuntimeWarning, match=f"lowered to {limit}") as caught:
        assert blocks_run(kernel[10**30]) == limit
    assert caught[0].filename.endswith("host.py")


def test_platform_information(cores, monkeypatch):
    info = platform.get_platform_info()
    assert info == platform.PlatformInfo("DAV_3510", "a5", cores, cores, 2 * cores)
    monkeypatch.setenv("PYPTO_PRO_CORES", "many")
    assert platform.get_platform_info() is info
    with pytest.raises(ValueError, match="28 or 32"):
        platform.get_platform_info(force_refresh=True)


@pl.jit(arch="a5")
def weigh(out: Counts, first: pl.DT_INT64, second: pl.DT_INT64 = 7):
    """Two digits."""
    with pl.section_vector():
        out[0] = 10 * first + second


def test_arguments_bind_as_in_python():
    out = np.zeros(1, np.int64)
    assert (weigh(out, 1), out[0]) == (None, 17)
    assert (weigh[1](second=2, first=3, out=out), out[0]) == (None, 32)
    for args, keywords in [
        ((out,), {}),
        ((out, 1, 2, 3), {}),
        ((out, 1), {"third": 1}),
        ((out, 1), {"first": 1}),
    ]:
        with pytest.raises(TypeError, match=r"weigh\(\).*argument"):
            weigh(*args, **keywords)


def test_the_order_of_checks():
    @pl.jit(datatype={"p": "io"})
    def broken(x: Counts, p: pl.Ptr[pl.DT_UINT8], n: pl.DT_INT64):
        with pl.section_vector():
            x[0] = undefined_name  # noqa: F821

    good, io = np.zeros(1, np.int64), {"p": pl.DT_FP16}
    steps = [
        (lambda: broken[None, 0](), "brackets"),
        (lambda: broken[None, 0, {}](), "argument"),
        (lambda: broken[None, 0, {}](1, 1, ""), "block_dim"),
        (lambda: broken[None, 1, {}](np.zeros((1, 1)), 1, ""), "rank"),
        (lambda: broken[None, 1, {}](np.zeros(1), 1, ""), "float64"),
        (lambda: broken[None, 1, {}](good, 1, ""), "dtypes must be given"),
        (lambda: broken[None, 1, io](good, 1, ""), "undefined_name"),
    ]
    for launch, complaint in steps:
        with pytest.raises(Exception, match=complaint):
            launch()


def test_the_kernel_object():
    assert (weigh.__name__, weigh.__doc__, weigh.arch) == ("weigh", "Two digits.", "a5")
    assert weigh.tilingkey_schema is None and weigh.datatype_schema is None
    assert pickle.loads(pickle.dumps(count_vector_blocks)) is count_vector_blocks


def test_only_static_sizes_make_a_new_variant():
    @pl.jit
    def kernel(x: pl.Tensor[[pl.STATIC, pl.DYNAMIC], pl.DT_INT64], n: pl.DT_INT64):
        with pl.section_vector():
            if pl.get_block_idx() == 0:
                x[0, 0] = 100 * x.shape[0] + 10 * x.shape[1] + n

    variants = []
    for rows, columns, blocks in [(1, 1, 1), (1, 2, 2), (2, 2, 2), (1, 3, 3)]:
        x = np.zeros((rows, columns), np.int64)
        kernel[Stream(), blocks](x, blocks)
        assert x[0, 0] == 100 * rows + 10 * columns + blocks
        variants.append(len(kernel._compiled_by_signature))
    assert variants == [1, 1, 2, 2]
    kernel._compiled_by_signature.clear()
    kernel._kernel_def_by_static_signature.clear()
    kernel(x, 0)
    assert len(kernel._compiled_by_signature) == 1


@pytest.mark.parametrize(("name", "value"), [("PYPTO_PRO_ENGINE", "fast"), ("PYPTO_PRO_THREADS", "0")])
def test_a_bad_setting_is_named(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=name):
        blocks_run(count_vector_blocks)


def test_the_default_arch_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("PYPTOPRO_JIT_ARCH", "z80")
    with pytest.raises(ValueError, match="z80"):
        blocks_run(pl.jit(count_vector_blocks.__wrapped__))


def test_a_kernel_without_annotations_gets_a_warning():
    def forgetful(out):
        with pl.section_vector():
            out[0] = 1

    with pytest.warns(RuntimeWarning, match="`forgetful` a plain function"):
        assert pl.jit(forgetful) is forgetful
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert pl.jit(blocks_run) is blocks_run


def test_first_mistakes_name_their_cure():
    @pl.jit
    def half_annotated(out: Counts, n):
        pass

    with pytest.raises(TypeError, match="`n` has no annotation"):
        half_annotated(np.zeros(1, np.int64), 1)
    with pytest.raises(TypeError, match=r"kernel\[None, block_dim\]"):
        blocks_run(count_vector_blocks[4, 256])
    with pytest.raises(TypeError, match="with its dtype"):
        pl.Scalar[pl.DT_INT32]
    with pytest.raises(ValueError, match="preload must be an int"):
        blocks_run(pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=2.5))(count_vector_blocks.__wrapped__))
