"""Who is where, and what the recorder did: decided once, for the whole recording."""
