"""How far augmented texts are from their originals."""
