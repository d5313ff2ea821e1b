"""`python -m pypto_pro` is the `pypto-pro` command."""

import sys

from pypto_pro._cli import main

if __name__ == "__main__":
    sys.exit(main())
