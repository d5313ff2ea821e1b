"""Turning functions into kernels, and launching them."""

from pypto_pro.runtime import pipeline as pipeline
from pypto_pro.runtime._decorator import jit as jit
