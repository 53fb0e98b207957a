"""Fine-tuning on Trainer, under one of two stopping rules: `patience` or `equal_steps`."""
