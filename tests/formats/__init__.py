"""A stored file of each released version, which must always open."""

from pathlib import Path

FORMATS = Path(__file__).parent
