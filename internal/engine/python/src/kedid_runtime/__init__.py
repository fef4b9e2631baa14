"""The worker's half of the Python back end. The Go package above describes the protocol."""
