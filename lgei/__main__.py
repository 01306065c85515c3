"""`python -m lgei`, for when the `lgei` script is not on the PATH."""

from lgei.cli.app import main

if __name__ == "__main__":
    main()
