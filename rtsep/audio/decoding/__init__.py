"""From the bytes of a file or a pipe to all of its samples."""
