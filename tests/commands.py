"""Runs the command line as a user would, in this process."""

import logging

from click.testing import CliRunner

from leafedge.cli.main import main

TINY = ["--model", "test_resnet", "--weights", "none", "--size", "64"]


def leafedge(*arguments, exit_code=0):
    log = logging.getLogger("leafedge")
    before = log.handlers, log.level, log.propagate
    try:
        result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
    finally:
        log.handlers, log.propagate = before[0], before[2]
        log.setLevel(before[1])
    assert result.exit_code == exit_code, result.output
    return result
