from pathlib import Path

import click


@click.command("doctor", short_help="Check this machine and a bundle, and suggest fixes.")
@click.argument("bundle", required=False, type=click.Path(path_type=Path))
def command(bundle: Path | None) -> None:
    """Check the board, the runtimes and the cameras, and run the self-test of BUNDLE.

    Each problem is listed with its fix. The variants of BUNDLE that passed the gate are timed, and
    the fastest is used on this machine from then on, unless a command is given --precision.
    """
    from leafedge.cli.checkup import examine

    failed = False
    for finding in examine(bundle):
        click.echo(f"{finding.state:<8} {finding.subject:<16} {finding.detail}")
        if finding.fix:
            click.echo(f"{'':<8} {'':<16} fix: {finding.fix}")
        failed |= finding.state == "FAILED"
    if failed:
        raise click.exceptions.Exit(1)
