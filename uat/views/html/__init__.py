"""The report and the notebook."""
