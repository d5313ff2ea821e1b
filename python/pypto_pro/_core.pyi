# The compiled core; see src/bindings.
from typing import Any

def __getattr__(name: str) -> Any: ...
