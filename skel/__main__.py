"""`python -m skel`."""

from skel.cli.main import main

if __name__ == "__main__":
    main()
