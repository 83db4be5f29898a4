"""``python -m lbp_torch``: the same as ``lbp-torch``."""

import sys

from lbp_torch.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
