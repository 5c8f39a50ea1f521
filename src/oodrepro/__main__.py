"""`python -m oodrepro`."""

from oodrepro.cli.main import main

main()
