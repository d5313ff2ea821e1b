"""The exception classes of the language's older generation."""

from pypto_pro.language.parser.diagnostics._exceptions import *  # noqa: F403
