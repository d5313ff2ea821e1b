"""From Python 3.14 an annotation is evaluated when it is first asked for, and that may fail."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

if sys.version_info >= (3, 14):
    import annotationlib

    def annotations_of(function: Callable[..., Any]) -> Mapping[str, Any]:
        """If one fails, all come as text, as under `from __future__ import annotations`."""
        try:
            return function.__annotations__
        except Exception:
            return annotationlib.get_annotations(function, format=annotationlib.Format.STRING)

    def signature_of(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
        try:
            return inspect.signature(function, follow_wrapped=follow_wrapped)
        except Exception:
            text = annotationlib.Format.STRING
            return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=text)

else:
    signature_of = inspect.signature

    def annotations_of(function: Callable[..., Any]) -> Mapping[str, Any]:
        return function.__annotations__
