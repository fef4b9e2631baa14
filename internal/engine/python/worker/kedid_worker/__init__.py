"""The Python half of package worker: the zygote, and what confines its children."""
