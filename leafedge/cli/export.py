from pathlib import Path

import click

from leafedge.cli.data_options import label_options
from leafedge.convert.targets import target_names
from leafedge.data.options import DataOptions
from leafedge.formats.bundle import FORMATS, PRECISIONS


@click.command("export")
@click.argument("run", required=False, type=click.Path(path_type=Path))
@click.option("--target", required=True, type=click.Choice(target_names()), help="The device.")
@click.option("--format", type=click.Choice(FORMATS), help="Instead of the target's own.")
@click.option(
    "--precision",
    type=click.Choice(["auto", *PRECISIONS]),
    default="auto",
    help="auto (the default) keeps the fastest that the gate does not fail.",
)
@click.option(
    "--data", multiple=True, metavar="DATA", help="Supplies photos, or relocates the run's."
)
@label_options
@click.option(
    "--max-drop",
    type=click.FloatRange(0, 100),
    help="Points of macro-F1 that a region may lose (default 1).",
)
@click.option("--keep-all", is_flag=True, help="Keep every precision that the gate does not fail.")
@click.option("--with-tests", is_flag=True, help="Add the test photos, for `bench` on the device.")
@click.option(
    "--out", type=click.Path(path_type=Path), help="The bundle's folder (default: under ./bundles)."
)
def command(
    run: Path | None,
    target: str,
    format: str | None,
    precision: str,
    data: tuple[str, ...],
    options: DataOptions,
    max_drop: float | None,
    keep_all: bool,
    with_tests: bool,
    out: Path | None,
) -> None:
    """Convert a run for a device, check it against the trained model, and write a bundle.

    Without RUN it takes the newest under ./runs, or the starter model if there is no ./runs.
    """
    from leafedge.convert.export import ExportOptions, export_run
    from leafedge.report.text import bundle_summary

    wishes = ExportOptions(format, precision, data, options, max_drop, keep_all, with_tests)
    folder, bundle = export_run(run, target, out, wishes)
    click.echo(f"{bundle_summary(bundle)}\nBundle: {folder}")
