package org.leafedge.core;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Arrays;

/**
 * Linear layers on a network's features, which replace its head for some crops. Python's is
 * runtime/adapted.py, and docs/formats.md has the arithmetic.
 */
final class AdaptedHead {
  private static final double SMALLEST_PROBABILITY = 1e-30; // keeps its logarithm finite

  private final ModelSpec model;
  private final Adaptation adaptation;
  private final ClassDecoder networkDecoder;

  // The file's arrays. Rows follow the adaptation's crops or labels.
  private final float[] cropWeights;
  private final float[] cropBias;
  private final float[] labelWeights;
  private final float[] labelBias;
  private final float[] scale;
  private final float[] prototypes;
  private final float[] familiarityOffset;

  private final double[] networkProbabilities;
  private final double[] claims; // of each adapted crop, and last of all the others
  private final double[] logits;
  private final double[] probabilities;
  private final float[] scaled;
  private final ClassOutputs outputs;

  /** Of an adapted bundle, once the file's checksum and size are found right. */
  AdaptedHead(LeafBundle bundle) throws BundleException {
    model = bundle.model;
    adaptation = bundle.adaptation;
    int crops = adaptation.crops.length;
    int labels = adaptation.labels.length;
    int width = adaptation.width;
    byte[] bytes = bundle.verifiedBytes(adaptation.head);
    if (bytes.length != 4 * ((crops + 2L * labels) * (width + 1L) + width)) {
      throw damaged("does not fit the bundle's labels");
    }
    FloatBuffer file = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
    cropWeights = next(file, crops * width);
    cropBias = next(file, crops);
    labelWeights = next(file, labels * width);
    labelBias = next(file, labels);
    scale = next(file, width);
    prototypes = next(file, labels * width);
    familiarityOffset = next(file, labels);

    networkDecoder = new ClassDecoder(adaptation.network);
    networkProbabilities = new double[adaptation.networkLabels.length];
    claims = new double[crops + 1];
    logits = new double[model.labels.size()];
    probabilities = new double[model.labels.size()];
    scaled = new float[width];
    outputs = new ClassOutputs(model);
  }

  /** The outputs that the bundle's model describes. The next call overwrites them. */
  ClassOutputs apply(ClassOutputs network, float[] features) {
    findProbabilities(network, features);
    for (int i = 0; i < probabilities.length; i++) {
      probabilities[i] = Math.max(probabilities[i], SMALLEST_PROBABILITY);
      outputs.logits[i] = Math.log(probabilities[i]);
    }
    if (outputs.cropLogits != null) {
      for (int crop = 0; crop < outputs.cropLogits.length; crop++) {
        outputs.cropLogits[crop] = Math.log(probabilityOf(crop));
      }
    }
    if (outputs.familiarity != null) findFamiliarity(network, features);
    outputs.features = features;
    return outputs;
  }

  /** The network's, except that an adapted crop may claim the photo, and names its disease. */
  private void findProbabilities(ClassOutputs network, float[] features) {
    findClaims(features);
    networkDecoder.findProbabilities(network, ModelSpec.ANY_CROP, networkProbabilities);
    double unclaimed = claims[claims.length - 1];
    Arrays.fill(probabilities, 0);
    for (int i = 0; i < networkProbabilities.length; i++) {
      probabilities[adaptation.networkLabels[i]] = unclaimed * networkProbabilities[i];
    }
    for (int row = 0; row < labelBias.length; row++) {
      logits[adaptation.labels[row]] = dot(labelWeights, row, features) + labelBias[row];
    }
    for (int row = 0; row < cropBias.length; row++) {
      int crop = adaptation.crops[row];
      double share = claims[row] + probabilityOf(crop);
      double total = model.logSumExp(logits, crop);
      for (int i = 0; i < probabilities.length; i++) {
        if (model.allows(crop, i)) probabilities[i] = share * Math.exp(logits[i] - total);
      }
    }
  }

  private void findClaims(float[] features) {
    double peak = 0;
    for (int row = 0; row < claims.length; row++) {
      claims[row] = row < cropBias.length ? dot(cropWeights, row, features) + cropBias[row] : 0;
      peak = Math.max(peak, claims[row]);
    }
    double sum = 0;
    for (int row = 0; row < claims.length; row++) {
      claims[row] = Math.exp(claims[row] - peak);
      sum += claims[row];
    }
    for (int row = 0; row < claims.length; row++) claims[row] /= sum;
  }

  /** A photo is familiar if it is like the network's training photos or like the farm's. */
  private void findFamiliarity(ClassOutputs network, float[] features) {
    double[] familiarity = outputs.familiarity;
    Arrays.fill(familiarity, -1);
    for (int i = 0; i < network.familiarity.length; i++) {
      familiarity[adaptation.networkLabels[i]] = network.familiarity[i];
    }
    for (int i = 0; i < scaled.length; i++) scaled[i] = features[i] * scale[i];
    double length = Math.sqrt(dot(scaled, 0, scaled)) + 1e-12;
    for (int row = 0; row < familiarityOffset.length; row++) {
      int label = adaptation.labels[row];
      double cosine = dot(prototypes, row, scaled) / length;
      familiarity[label] = Math.max(familiarity[label], cosine + familiarityOffset[row]);
    }
  }

  private double probabilityOf(int crop) {
    double sum = 0;
    for (int i = 0; i < probabilities.length; i++) {
      if (model.allows(crop, i)) sum += probabilities[i];
    }
    return sum;
  }

  private static double dot(float[] matrix, int row, float[] vector) {
    double sum = 0;
    for (int i = 0; i < vector.length; i++) {
      sum += (double) matrix[row * vector.length + i] * vector[i];
    }
    return sum;
  }

  private float[] next(FloatBuffer file, int count) throws BundleException {
    float[] values = new float[count];
    file.get(values);
    // No comparison with NaN is true, so it would pass every threshold.
    for (float value : values) if (!Float.isFinite(value)) throw damaged("holds NaN or infinity");
    return values;
  }

  private BundleException damaged(String how) {
    return new BundleException(adaptation.head + " " + how + ". Copy the bundle again.");
  }
}
