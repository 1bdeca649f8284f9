// Runs a network with ONNX Runtime Web or, inside the Android app, with LiteRT.

import { RUNTIME_FILE, sizeOf } from "../core/bundle.js";
import { Problem } from "../core/problem.js";
import { startLiteRt } from "../native/litert.js";

/**
 * `run` takes RGB of the input's size, and `version` is the runtime's.
 * @param {ModelSpec} network @param {Variant} variant @param {Record<string, Bytes>} files
 */
export async function openNetwork(network, variant, files) {
  const file = files[variant.files[0]];
  const { infer, version } = await (variant.format === "tflite"
    ? startLiteRt(network, file)
    : startOnnx(network, file, files[RUNTIME_FILE]));
  const run = async (/** @type {Uint8Array} */ rgb) => checkedOutputs(await infer(rgb), network);
  return { run, version };
}

/** @param {ModelSpec} network @param {Bytes} file @param {Bytes} runtime */
async function startOnnx(network, file, runtime) {
  // It is imported only now, since the Android app does not have it.
  const { env, InferenceSession, Tensor } = await import("../vendor/ort.js").catch((error) => {
    throw Problem.from(error, "download");
  });
  env.wasm.wasmBinary = runtime;
  env.wasm.numThreads = 1; // threads need headers that static hosts lack, and have hung iPhones
  const session = await InferenceSession.create(file, { logSeverityLevel: 3 });
  const { width, height } = network.preprocessing;
  const infer = (/** @type {Uint8Array} */ rgb) =>
    session.run({ [session.inputNames[0]]: new Tensor("uint8", rgb, [1, height, width, 3]) });
  return { infer, version: env.versions.web ?? "" };
}

/** @param {Record<string, {data: unknown} | undefined>} tensors @param {ModelSpec} network */
function checkedOutputs(tensors, network) {
  /** @type {Outputs} */
  const outputs = {};
  for (const [name, shape] of Object.entries(network.outputs)) {
    const values = tensors[name]?.data;
    if (!(values instanceof Float32Array) || values.length !== sizeOf(shape)) {
      throw new Problem("cannot_run", `the output ${name} does not have the shape ${shape}`);
    }
    if (!values.every(Number.isFinite)) {
      throw new Problem("cannot_run", `the output ${name} holds NaN or infinity`);
    }
    outputs[name] = values;
  }
  return outputs;
}
