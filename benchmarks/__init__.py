"""Benchmarks against the CPU peers. Run `python -m benchmarks --help`."""
