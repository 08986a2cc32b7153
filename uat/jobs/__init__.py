"""A recipe, and the job that it makes with a problem."""
