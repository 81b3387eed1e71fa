"""Makes the post-filter's weights. It is not installed: run `python -m training --help` in a checkout."""
