from pathlib import Path

import click


@click.command("doctor", short_help="Check this machine and a bundle, and name the fixes.")
@click.argument("bundle", required=False, type=click.Path(path_type=Path))
def command(bundle: Path | None) -> None:
    """Report the board, runtimes and cameras, self-test BUNDLE, and name the fixes."""
    from leafedge.workflows.doctor import examine

    failed = False
    for finding in examine(bundle):
        click.echo(f"{finding.state:<8} {finding.subject:<16} {finding.detail}")
        if finding.fix:
            click.echo(f"{'':<8} {'':<16} fix: {finding.fix}")
        failed |= finding.state == "FAILED"
    if failed:
        raise click.exceptions.Exit(1)
