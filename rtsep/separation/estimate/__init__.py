"""Audio in, filters out."""
