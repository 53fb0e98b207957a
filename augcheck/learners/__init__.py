"""Learners turn rows into classifiers: TF-IDF, frozen encoders and fine-tuned models."""
