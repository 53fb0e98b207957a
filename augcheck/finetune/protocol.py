"""The rules of the paper's protocol that a run's key must know. This module loads without torch."""

PROTOCOL_VERSION = 2  # raise it with any change that gives the same flags another result
