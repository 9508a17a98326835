"""`python -m franka_bridge.cli`."""

import sys

from franka_bridge.cli.main import main

sys.exit(main())
