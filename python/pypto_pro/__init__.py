"""An independent CPU implementation of the PyPTO Pro kernel language."""

from pypto_pro import _core, _dtypes, _npu
from pypto_pro import language as language
from pypto_pro._check import checking as checking
from pypto_pro._check import schedule as schedule
from pypto_pro._dtypes import DataType as DataType
from pypto_pro._findings import Finding as Finding
from pypto_pro._findings import KernelFault as KernelFault
from pypto_pro._profile.profile import Profile as Profile
from pypto_pro._profile.profile import profiling as profiling

InternalError = _core.InternalError

globals().update(_dtypes.DTYPES_BY_NAME)
_npu.install()
