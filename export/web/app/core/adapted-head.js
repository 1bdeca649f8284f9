import { cropOf, cropsOf } from "./bundle.js";
import { ClassDecoder } from "./classes.js";
import { dot, range, rowReader, softmax, sum, unit } from "./numbers.js";
import { Problem } from "./problem.js";

/**
 * The head that `leafedge adapt` fitted, as a function from the network's outputs to the model's.
 * docs/formats.md gives its arithmetic.
 * @param {ModelSpec} model @param {Adaptation} adaptation @param {Bytes} file
 * @returns {(outputs: Outputs) => Outputs}
 */
export function adaptedHead(model, { network, crops }, file) {
  const adapted = model.labels.filter((label) => crops.includes(cropOf(label)));
  const width = network.outputs.features[1];
  if (file.length !== 4 * ((crops.length + 2 * adapted.length) * (width + 1) + width)) {
    throw new Problem("self_test", "the adapted head does not fit the bundle's labels");
  }
  const rows = rowReader(new Float32Array(file.slice().buffer));
  const [cropWeights, [cropBias]] = [rows(crops.length, width), rows(1, crops.length)];
  const [labelWeights, [labelBias]] = [rows(adapted.length, width), rows(1, adapted.length)];
  const [scale] = rows(1, width);
  const [prototypes, [offsets]] = [rows(adapted.length, width), rows(1, adapted.length)];
  const decoder = new ClassDecoder(network);
  const inNetwork = model.labels.map((label) => network.labels.indexOf(label));
  const inHead = model.labels.map((label) => adapted.indexOf(label));
  const members = (/** @type {string} */ crop) =>
    range(model.labels.length).filter((i) => cropOf(model.labels[i]) === crop);

  return (outputs) => {
    const features = Float32Array.from(outputs.features);
    const claims = softmax([...cropWeights.map((row, i) => dot(row, features) + cropBias[i]), 0]);
    const scores = decoder.logProbabilities(outputs);
    const shares = inNetwork.map((i) => (i < 0 ? 0 : claims[crops.length] * Math.exp(scores[i])));
    const logits = labelWeights.map((row, i) => dot(row, features) + labelBias[i]);
    crops.forEach((crop, c) => {
      const own = members(crop);
      const total = claims[c] + sum(own.map((i) => shares[i]));
      softmax(own.map((i) => logits[inHead[i]])).forEach((share, k) => {
        shares[own[k]] = total * share;
      });
    });
    const probabilities = shares.map((share) => Math.max(share, 1e-30));
    const totals = cropsOf(model).map((crop) => sum(members(crop).map((i) => probabilities[i])));
    /** @type {Outputs} */
    const made = {
      logits: Float64Array.from(probabilities, Math.log),
      crop_logits: Float64Array.from(totals, Math.log),
      features,
    };
    if (outputs.familiarity) {
      const direction = unit(features.map((value, i) => value * scale[i]));
      const cosines = prototypes.map((row, i) => dot(row, direction) + offsets[i]);
      made.familiarity = Float64Array.from(inNetwork, (old, i) =>
        Math.max(outputs.familiarity[old] ?? -1, cosines[inHead[i]] ?? -Infinity),
      );
    }
    return made;
  };
}
