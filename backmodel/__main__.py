"""`python -m backmodel`."""

from backmodel.cli import main

if __name__ == "__main__":
    main()
