"""A network in forms that need no uat."""
