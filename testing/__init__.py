"""Builders of input files, shared by tests/ and benchmarks/."""
