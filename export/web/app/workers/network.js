// Runs a network with ONNX Runtime Web.

import { RUNTIME_FILE, sizeOf } from "../core/bundle.js";
import { Problem } from "../core/problem.js";
import { env, InferenceSession, Tensor } from "../vendor/ort.js";

/**
 * `run` takes RGB of the input's size, and `version` is the runtime's.
 * @param {ModelSpec} network @param {Variant} variant @param {Record<string, Bytes>} files
 */
export async function openNetwork(network, variant, files) {
  env.wasm.wasmBinary = files[RUNTIME_FILE];
  env.wasm.numThreads = 1; // threads need headers that static hosts lack, and have hung iPhones
  const session = await InferenceSession.create(files[variant.files[0]], { logSeverityLevel: 3 });
  const run = (/** @type {Uint8Array} */ rgb) => outputsOf(session, network, rgb);
  return { run, version: env.versions.web ?? "" };
}

/** @param {InferenceSession} session @param {ModelSpec} network @param {Uint8Array} rgb */
async function outputsOf(session, network, rgb) {
  const { width, height } = network.preprocessing;
  const image = new Tensor("uint8", rgb, [1, height, width, 3]);
  const tensors = await session.run({ [session.inputNames[0]]: image });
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
