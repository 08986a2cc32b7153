"""What every layer shares: refusals, the grid, samples, objectives and presets."""
