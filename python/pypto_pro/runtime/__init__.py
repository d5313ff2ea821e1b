"""Turning functions into kernels, and launching them."""

from pypto_pro.runtime import pipeline as pipeline
from pypto_pro.runtime._decorator import jit as jit
from pypto_pro.runtime._sk_cap import SkCap as SkCap
from pypto_pro.runtime._tensor_lists import make_list_tensor_desc as make_list_tensor_desc
