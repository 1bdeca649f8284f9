"""Runs a TFLite model for the JVM's tests: LiteRT's Java library loads only on Android."""

import json
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter

runner = Interpreter(sys.argv[1], num_threads=1).get_signature_runner()
((name, image),) = runner.get_input_details().items()
shapes = {key: each["shape"].tolist() for key, each in runner.get_output_details().items()}
print(json.dumps({"input": image["shape"].tolist(), "outputs": shapes}), flush=True)
while pixels := sys.stdin.buffer.read(image["shape"].prod()):
    outputs = runner(**{name: np.frombuffer(pixels, np.uint8).reshape(image["shape"])})
    sys.stdout.buffer.write(b"".join(outputs[key].astype("=f4").tobytes() for key in shapes))
    sys.stdout.buffer.flush()
