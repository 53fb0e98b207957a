"""Will text augmentation help your classifier, which method, and how sure is that? See `augcheck.api`."""

__version__ = "0.5.1"
