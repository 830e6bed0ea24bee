"""The errors that users can act on. Each message names the place and the remedy."""


class EigenaxisError(Exception):
    """Base of every error that the command reports without a traceback."""


class InputError(EigenaxisError, ValueError):
    """The data or a setting cannot be used as given."""


class ConvergenceError(EigenaxisError, RuntimeError):
    """No route within the budget met the accuracy contract."""


class MissingExtraError(EigenaxisError, ImportError):
    """An optional dependency is not installed."""
