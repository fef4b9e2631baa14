"""Runs code that a model wrote, inside a sandboxed worker."""
