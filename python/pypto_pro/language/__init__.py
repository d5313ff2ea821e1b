"""The PyPTO Pro kernel language, usually imported as `pl`."""

import enum as _enum
import types as _types

from pypto_pro import _annotations, _dtypes, _functions, _operations
from pypto_pro._annotations import MemRef as MemRef
from pypto_pro._dtypes import DataType as DataType
from pypto_pro._frontend.lowering import TileType as TileType
from pypto_pro._frontend.lowering import make_img2col_config as _make_img2col_config
from pypto_pro._functions import inline as inline
from pypto_pro._functions import vector_function as vector_function
from pypto_pro.language import parser as parser
from pypto_pro.language.typing import *  # noqa: F403
from pypto_pro.runtime import SkCap as SkCap
from pypto_pro.runtime import jit as jit
from pypto_pro.runtime import make_list_tensor_desc as make_list_tensor_desc
from pypto_pro.runtime import pipeline as pipeline

Input = _annotations.Direction.Input
Output = _annotations.Direction.Output
Layout = _dtypes.ENUMS["TensorLayout"]
FunctionType = _enum.Enum("FunctionType", ["Opaque", "Orchestration", "InCore"])

Vf = _operations.VF
system = _operations.Namespace("system.")
mutex = _operations.Namespace("mutex.")
simt = _operations.Namespace("simt.", function=_functions.simt_function)

_listed = _operations.operations_under("")
_listed["Img2ColConfig"].on_host = _make_img2col_config
_listed["make_tuple"].on_host = _types.SimpleNamespace
_listed["struct"].on_host = lambda _name=None, /, **fields: _types.SimpleNamespace(**fields)
globals().update({**_dtypes.DTYPES_BY_NAME, **_dtypes.ENUMS, **Layout.__members__, **_listed})
