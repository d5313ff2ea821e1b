"""Assertions that pin an error to a line of the calling test."""

import contextlib
import linecache

import numpy as np
import pytest

import pypto_pro


@contextlib.contextmanager
def rejected(*classes, match=None):
    """The block must be refused with an instance of all the classes, on a line marked `# refused`."""
    with pytest.raises(classes[0], match=match) as caught:
        yield caught
    error = caught.value
    assert all(isinstance(error, cls) for cls in classes), type(error).__mro__
    assert "# refused" in linecache.getline(error.span["filename"], error.span["line"]), str(error)


@contextlib.contextmanager
def faults(code, match=None):
    """The block must raise `KernelFault` with this code, on a line marked `# faults`."""
    with pytest.raises(pypto_pro.KernelFault, match=match) as caught:
        yield caught
    finding = caught.value.findings[0]
    assert finding.code == code, str(finding)
    assert "# faults" in finding.locations[0].source, str(finding)


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    unsigned = f"u{actual.itemsize}"
    np.testing.assert_array_equal(
        np.ascontiguousarray(actual).view(unsigned), np.ascontiguousarray(expected).view(unsigned)
    )
