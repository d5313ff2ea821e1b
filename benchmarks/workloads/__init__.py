"""Each module here registers workloads with `benchmarks.harness.workload`."""
