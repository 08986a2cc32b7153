"""What is to be said about results, as data."""
