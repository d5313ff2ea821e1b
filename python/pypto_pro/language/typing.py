"""The types that kernels are annotated with."""

from pypto_pro._annotations import Dimension as _Dimension
from pypto_pro._annotations import Ptr, Scalar, Tensor, Tile

DYNAMIC = _Dimension.DYNAMIC
STATIC = _Dimension.STATIC

__all__ = ["DYNAMIC", "STATIC", "Ptr", "Scalar", "Tensor", "Tile"]
