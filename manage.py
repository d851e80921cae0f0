#!/usr/bin/env python
"""Django's commands, for a checkout. An installed copy has `justright manage`."""

import sys

from dashboard.cli import main

if __name__ == "__main__":
    main(["manage", *sys.argv[1:]])
