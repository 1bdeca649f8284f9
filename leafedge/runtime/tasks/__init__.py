"""How each task runs a model: one subclass of `Predictor` for each."""

from leafedge.formats.model import CLASSIFICATION, DETECTION, ModelSpec
from leafedge.runtime.backends import Engine
from leafedge.runtime.options import DEFAULT_OPTIONS, AnswerOptions
from leafedge.runtime.predictor import Predictor
from leafedge.runtime.resolving import ResolvedBundle
from leafedge.runtime.tasks.classification import Classifier
from leafedge.runtime.tasks.detection import Detector

PREDICTORS = {CLASSIFICATION: Classifier, DETECTION: Detector}


def predictor_for(
    engine: Engine,
    model: ModelSpec,
    options: AnswerOptions = DEFAULT_OPTIONS,
    bundle: ResolvedBundle | None = None,
) -> Predictor:
    return PREDICTORS[model.kind](engine, model, options, bundle)
