package org.leafedge.core;

import java.util.function.Function;

/** What a classifier's decoder reads. Floats would round an adapted head's small probabilities. */
final class ClassOutputs {
  final double[] logits;
  final double[] cropLogits; // null for a flat head
  final double[] familiarity; // null if the model cannot tell
  float[] features; // likewise

  ClassOutputs(ModelSpec model) {
    logits = new double[model.labels.size()];
    cropLogits = model.decoder == ModelSpec.Decoder.FLAT ? null : new double[model.crops.size()];
    familiarity = model.outputs.containsKey("familiarity") ? new double[logits.length] : null;
  }

  ClassOutputs set(Function<String, float[]> outputs) {
    copy(outputs.apply("logits"), logits);
    if (cropLogits != null) copy(outputs.apply("crop_logits"), cropLogits);
    if (familiarity != null) copy(outputs.apply("familiarity"), familiarity);
    features = outputs.apply("features");
    return this;
  }

  private static void copy(float[] from, double[] to) {
    for (int i = 0; i < to.length; i++) to[i] = from[i];
  }
}
