"""Speed benchmarks. See docs/benchmarks.md."""
