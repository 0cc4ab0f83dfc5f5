"""Hands a PyTorch convnet to Cohort: `save` writes it as a folder, and `diagnose` examines it."""

from .diagnosis import diagnose
from .errors import ProgramError, UnsupportedModel
from .report import Report
from .saving import save

__all__ = ["ProgramError", "Report", "UnsupportedModel", "diagnose", "save"]
