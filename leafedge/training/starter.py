"""The model that ships in the package: a `field` run without its published backbone or photos."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from leafedge.errors import InputError
from leafedge.formats.features import FEATURES_FILE
from leafedge.formats.run import FINGERPRINTS_FILE, RUN, RUN_FILE, WEIGHTS_FILE
from leafedge.taxonomy.catalogue import catalogue
from leafedge.training.runs import load_run, save_weights
from leafedge.training.settings import PRETRAINED

STARTER_FOLDER = Path(__file__).parents[1] / "starters/starter"


def write_starter(source: Path, destination: Path = STARTER_FOLDER) -> None:
    run, model = load_run(source)
    if run.recipe["method"] != "probe" or run.recipe["weights"] != PRETRAINED:
        raise InputError(f"{source} changed its backbone, so its head alone is of no use")
    destination.mkdir(exist_ok=True)
    save_weights(model.head.state_dict(prefix="head."), destination / WEIGHTS_FILE)
    for name in (FINGERPRINTS_FILE, FEATURES_FILE):
        shutil.copyfile(source / name, destination / name)
    sources = [catalogue()[region] for region in run.origin.regions if region in catalogue()]
    credits = {f"{source.title} ({source.credit})": source.licence for source in sources}
    starter = replace(
        run,
        origin=replace(run.origin, name="starter", licences=run.origin.licences | credits),
        architecture=replace(run.architecture, backbone_stored=False),
    )
    RUN.write(starter, destination / RUN_FILE)


if __name__ == "__main__":
    write_starter(Path(sys.argv[1]))
