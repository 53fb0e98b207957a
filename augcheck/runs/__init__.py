"""One run: a learner, an arm, a split, a fraction and a seed, turned into rows, trained and stored."""
