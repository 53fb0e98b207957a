"""Arrays in, numbers out: scores, intervals and correlations. docs/statistics.md explains and checks them."""
