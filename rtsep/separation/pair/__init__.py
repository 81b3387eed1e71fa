"""Demixing filters for a stream from a compact pair of microphones, learned beside the audio path."""
