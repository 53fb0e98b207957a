"""A trained classifier in use."""
