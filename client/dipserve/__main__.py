"""Lets `python -m dipserve` stand for the `dipserve` command."""

from .cli import main

main(prog_name="dipserve")
