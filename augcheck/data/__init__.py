"""Built-in tasks and users' files, as one `Corpus` with train, validation and test splits."""
