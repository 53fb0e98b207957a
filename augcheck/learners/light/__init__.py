"""Saved encoders of the BERT family without torch, whose import takes longer than labelling a thousand texts."""
