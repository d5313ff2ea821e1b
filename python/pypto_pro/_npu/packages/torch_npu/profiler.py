"""Makes `torch_npu.profiler` another name of the module that implements it."""

import importlib
import sys

sys.modules[__name__] = importlib.import_module("pypto_pro._npu.profiler")
