from pathlib import Path

import click

from leafedge.field.scouting.exports import export_csv, json_lines
from leafedge.field.scouting.summary import summarise


@click.command("log", short_help="Show or export a scouting log.")
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR")
@click.option(
    "--csv",
    "csv_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the log to this CSV file, with one row per finding or box.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per finding.")
def command(folder: Path, csv_file: Path | None, as_json: bool) -> None:
    """Show or export the scouting log that `camera --log DIR` recorded, with its corrections.

    DIR may also be a zip of a log, such as the history that the browser app exports.
    """
    if csv_file:
        export_csv(folder, csv_file)
    if as_json:
        for line in json_lines(folder):
            click.echo(line)
    else:
        click.echo(csv_file or summarise(folder))
