"""Measuring a cluster: the driver, and the pure metrics and baselines that it reports."""
