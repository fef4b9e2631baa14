"""The exception by which Kedi's failures reach Python."""


class KediExecutionError(Exception):
    """A failure of a procedure, a model call or a tool. It is also of its cause's class."""
