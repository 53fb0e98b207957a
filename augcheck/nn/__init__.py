"""What every stage that runs a model shares: hardware, loading and padding-free forward passes."""
