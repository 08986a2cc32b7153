"""What scripts/benchmark.py measures. Every speed is a ratio of runs made side by side."""
