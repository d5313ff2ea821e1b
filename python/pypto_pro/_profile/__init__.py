"""The profiler's front: it attaches the core's recorder to launches, and presents what that reports."""
