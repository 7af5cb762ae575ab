import sys

from ..bed.cli import main
from .lab import Lab

sys.exit(main(Lab))
