"""The one kind of error that is meant for people."""


class ModstreamError(Exception):
    """A fault that the user can mend. The message is one line, with no post text and no secret."""
