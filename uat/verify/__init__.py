"""A network's errors: at samples, at its worst point, and proved."""
