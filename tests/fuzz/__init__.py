"""Seeded fuzzers. docs/contributing/robustness.md says how to run them."""
