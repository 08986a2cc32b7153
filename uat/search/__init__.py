"""All of the policy of `best`."""
