"""One fine-tuning run on Trainer: baseline, 1-step or 2-step."""
