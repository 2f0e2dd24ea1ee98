#!/usr/bin/env python3
"""Reproduce both papers. Takes the arguments of `fastac reproduce`; -o is ./reproduction."""

import sys

from fastac.cli import cli

if __name__ == "__main__":
    cli(["reproduce", *sys.argv[1:]], "fastac", default_map={"reproduce": {"out": "reproduction"}})
