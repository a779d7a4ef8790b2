"""`python -m anytile` is the `anytile` command."""

from anytile.cli import main

main()
