class UserError(Exception):
    """A mistake that the user can mend. The command prints its message as one line and fails."""
