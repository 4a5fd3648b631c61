"""The command line: data sets, loader, evaluation, experiments and benchmarks."""
