"""A process that only loads a bundle and answers, as a user's would, so that it can be measured."""

import json
import sys

from leafedge._support.machine import peak_memory
from leafedge.runtime.loader import open_bundle
from leafedge.runtime.options import AnswerOptions
from leafedge.runtime.resolving import resolve_bundle

FIRST_ANSWER, PEAK_MEMORY = "leafedge: answered", "leafedge: peak memory "


def main() -> None:
    request = json.loads(sys.argv[1])
    options = AnswerOptions(**request["options"])
    bundle = resolve_bundle(request["bundle"])
    predictor = open_bundle(bundle, request["precision"], request["threads"], options)
    first, *rest = request["photos"]
    predictor.predict(first)
    print(FIRST_ANSWER, flush=True)
    for photo in rest:
        predictor.predict(photo)
    print(PEAK_MEMORY + json.dumps(peak_memory()))


if __name__ == "__main__":
    main()
