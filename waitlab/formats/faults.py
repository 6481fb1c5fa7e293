"""A fault found where the file and line are not at hand."""


class BadSyntax(Exception):
    """The cause of a fault in one line. The reader adds the place."""
