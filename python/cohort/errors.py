"""The errors that a caller may want to catch."""


class UnsupportedModel(ValueError):
    """The model does something that a net file cannot say."""


class ProgramError(RuntimeError):
    """The program `cohort` is missing, or it refused its input."""
