"""Measure accuracy and speed beside the peers. Try --help."""

import sys
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))  # the benchmarks are no part of the package
sys.exit(import_module("benchmarks.main").main())
