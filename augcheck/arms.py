"""The names of a study's arms, as folders and CSV files store them. An arm is one method under one strategy."""

BASELINE, ONE_STEP, TWO_STEP = "baseline", "1-step", "2-step"
STRATEGIES = [ONE_STEP, TWO_STEP]  # those that use augmented rows
NO_METHOD = "none"
CONTROL = "copy"
BASELINE_ARM = BASELINE, NO_METHOD
