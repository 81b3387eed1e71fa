"""Makes the weights of the echo suppressor."""
