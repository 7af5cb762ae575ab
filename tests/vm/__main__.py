import sys

from ..bed import cli
from . import suite
from .vm import Vm

_wants_suite = len(sys.argv) == 1 or sys.argv[1].startswith("--only")
sys.exit(suite.main() if _wants_suite else cli.main(Vm))
