"""`python main.py eval`, under the name that rl_a3c_pytorch's scripts use."""

import sys

from a3c.cli import main

if __name__ == "__main__":
    main(["eval", *sys.argv[1:]])
