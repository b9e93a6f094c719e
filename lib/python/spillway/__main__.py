"""`python -m spillway` is the `spillway` command."""

from ._command import main

main()
