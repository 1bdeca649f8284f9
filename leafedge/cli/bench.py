from pathlib import Path

import click

from leafedge.cli.data_options import label_options
from leafedge.data.options import DataOptions
from leafedge.errors import LeafedgeError


@click.command("bench")
@click.argument("bundles", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--data",
    multiple=True,
    metavar="DATA",
    help="Test on this instead of the bundle's own test photos.",
)
@label_options
@click.option(
    "--device",
    type=click.Choice(["local"]),
    default="local",
    expose_value=False,
    help="Where to measure.",
)
@click.option("--quick", is_flag=True, help="Time 64 queries or 5 s, not 1,024 or 60 s.")
@click.option("--threads", type=click.IntRange(1), help="Default: the machine's cores.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="results",
    show_default=True,
    help="The folder to add results to.",
)
def command(
    bundles: tuple[Path, ...],
    data: tuple[str, ...],
    options: DataOptions,
    quick: bool,
    threads: int | None,
    out: Path,
) -> None:
    """Measure bundles on this machine: accuracy per region, and latency by stage."""
    from leafedge.bench.runner import bench_bundles
    from leafedge.report.text import result_summary

    faults, measured = [], False
    for outcome in bench_bundles(bundles, data, options, out, quick, threads):
        if isinstance(outcome, LeafedgeError):
            click.echo(f"error: {outcome}", err=True)
            faults.append(outcome)
        else:
            click.echo(result_summary(outcome))
            measured = True
    if measured:
        click.echo(f"Results: {out} (figures are percentages, with 95% intervals)")
    if faults:
        raise SystemExit(1 if measured else faults[0].exit_code)
