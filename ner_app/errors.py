"""What a user's mistake raises. Each message names the place, the cause and the remedy."""

import warnings


class NerAppError(Exception):
    """A mistake that the user can mend. The command line prints it with no traceback."""


class DataError(NerAppError, ValueError):
    """Data or input text that cannot be used as it is."""


class SettingsError(NerAppError, ValueError):
    """A setting that is unknown or out of range."""


class ModelError(NerAppError):
    """A model that is missing, damaged, or wrong for the job."""


class TrainingError(NerAppError):
    """A run that cannot start or go on."""


class NerAppWarning(UserWarning):
    """Something was left out, changed or assumed."""


def warn(message: str) -> None:
    warnings.warn(message, NerAppWarning, stacklevel=3)
