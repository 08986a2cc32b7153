"""Files and arrays: their columns, and the split of their rows."""
