"""The same as `uat export`. Try --help."""

import sys

from uat.cli.main import main

sys.exit(main(["export", *sys.argv[1:]]))
