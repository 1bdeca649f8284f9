from pathlib import Path

import click


@click.command("study", short_help="Run many trainings and measurements from a YAML file.")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--datasets",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder that holds the datasets. Default: the folder of FILE.",
)
@click.option("--dry-run", is_flag=True, help="List the jobs and the missing datasets.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask scheduler.")
@click.option(
    "--out", type=click.Path(path_type=Path), help="The study's folder (default: under ./studies)."
)
def command(
    file: Path, datasets: Path | None, dry_run: bool, scheduler: str | None, out: Path | None
) -> None:
    """Train, export and measure what a YAML file lists, and tabulate the results.

    Finished jobs are not redone, so the same command resumes a study or extends it.
    docs/studies.md describes every key. For example:

    \b
      datasets: [north-farm, south-farm]   # folders beside the file
      crop: coffee
      models: [{size: 224}, {size: 112}]
      train_on: [all, all-but-one]
      targets: [cpu]
      precisions: [fp32, int8]
    """
    from leafedge.measuring.studies.file import read_study
    from leafedge.measuring.studies.run import describe_jobs, run_study

    study = read_study(file, datasets)
    out = out or Path("studies") / file.stem
    if dry_run:
        click.echo(describe_jobs(study, out))
        return
    tables, page, failures = run_study(study, out, scheduler)
    click.echo(f"{tables}\nReport: {page}")
    for failure in failures:
        click.echo(f"error: {failure}", err=True)
    if failures:
        raise SystemExit(1)
