"""The whole study in one command: plan it, run it somewhere, report it."""
