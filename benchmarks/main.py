"""Runs the chosen parts and prints each as Markdown tables."""

import argparse
import platform
import tempfile
from pathlib import Path

from benchmarks import (
    accuracy,
    chain,
    cost,
    depth,
    features,
    layout,
    planted,
    reach,
    scaling,
    speed,
    tables,
)
from benchmarks.bench import Bench
from uat.engine.devices import cores, find_devices

PARTS = {
    "adam": speed.adam,
    "main": speed.main_job,
    "reach": reach.time_to_error,
    "release": speed.release,
    "chain": chain.work_over_chain,
    "lm": speed.lm,
    "startup": speed.startup,
    "frontier": accuracy.frontier,
    "tight": depth.tight,
    "depth": depth.reference,
    "planted": planted.recovery,
    "optimizers": accuracy.optimizers,
    "known": accuracy.known_results,
    "tables": tables.published,
    "features": features.each,
    "networks": scaling.networks,
    "size": scaling.size,
    "cost": cost.estimates,
    "layout": layout.gpu_layout,
}


def main() -> int:
    """Returns 1 if a goal was missed."""
    parser = argparse.ArgumentParser(description="Measure accuracy and speed beside the peers.")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--full", action="store_true", help="run slow peers at every width")
    parser.add_argument("--data", type=Path, help="the folder that the part `tables` reads")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(PARTS)}")
    device = find_devices("auto")[0].device_kind
    print(f"{platform.platform()}, {cores()} cores, device {device}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.full, options.data)
        for name in options.parts or PARTS:
            print(f"\n## {name}\n", flush=True)
            PARTS[name](bench)
    print(f"\nMissed: {'; '.join(bench.missed)}" if bench.missed else "\nNo goal was missed.")
    return int(bool(bench.missed))
