"""The augmentation methods, and the machinery that they share."""
