"""The `local` back end: a transformers model in this process."""

from stillme.models.local.model import LocalModel

__all__ = ["LocalModel"]
