"""Scores, intervals and decisions: arrays in, values out. docs/statistics.md explains and checks them."""
