"""``python -m lbp_torch.scan``: the same as ``lbp-torch scan``."""

import sys

from lbp_torch.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["scan", *sys.argv[1:]]))
