from pathlib import Path

import click


@click.command("report")
@click.argument(
    "results", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="DIR..."
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The page to write.",
)
def command(results: tuple[Path, ...], out: Path) -> None:
    """Write one HTML page that compares the results of `bench`."""
    from leafedge.report.comparison import read_results
    from leafedge.report.results import write_report

    write_report(read_results(results), out)
    click.echo(f"Report: {out}")
