"""An independent CPU implementation of the PyPTO Pro kernel language.

PYTEST_DONT_REWRITE: pytest rewrites every package that ships with a plugin, and warns if it is imported already.
"""

from pypto_pro import _check, _core, _dtypes, language
from pypto_pro._check import checking, schedule
from pypto_pro._check.report import Report
from pypto_pro._dtypes import DataType
from pypto_pro._explore import assume, explore
from pypto_pro._explore.counterexample import Counterexample
from pypto_pro._findings import Finding, KernelFault, Location
from pypto_pro._npu import import_hook as _import_hook
from pypto_pro._profile.profile import Profile, profiling
from pypto_pro._profile.results import LaunchProfile
from pypto_pro._recording import Recording, recording
from pypto_pro._tune import tune
from pypto_pro._tune.result import Tuning

__all__ = [
    "Counterexample",
    "DataType",
    "Finding",
    "InternalError",
    "KernelFault",
    "LaunchProfile",
    "Location",
    "Profile",
    "Recording",
    "Report",
    "Tuning",
    "assume",
    "checking",
    "explore",
    "language",
    "profiling",
    "recording",
    "schedule",
    "tune",
]

InternalError = _core.InternalError

globals().update(_dtypes.DTYPES_BY_NAME)
__all__.extend(_dtypes.DTYPES_BY_NAME)
_import_hook.install()
_check.inherit()
