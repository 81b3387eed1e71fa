"""Filters and audio in, tracks out."""
