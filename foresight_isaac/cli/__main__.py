"""`python -m foresight_isaac.cli`."""

import sys

from foresight_isaac.cli.main import main

sys.exit(main())
