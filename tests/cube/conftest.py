import pytest

from pypto_pro import _core


@pytest.fixture(params=_core.usable_isas())
def isa(request):
    _core.use_isa(request.param)
    yield
    _core.use_isa(_core.usable_isas()[-1])
