"""Data sets, metrics, baselines, ground-truth matching and placement sweeps."""
