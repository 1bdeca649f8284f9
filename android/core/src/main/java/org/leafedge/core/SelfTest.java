package org.leafedge.core;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What a model gave for a drawn picture at export. Python's is runtime/selftest.py. */
final class SelfTest {
  private static final List<String> BOX_COLUMNS = Arrays.asList("x", "y", "width", "height");

  final String image;
  private final double tolerance;
  private final Map<String, List<String>> keys = new LinkedHashMap<>(); // by output
  private final Map<String, double[]> expected = new LinkedHashMap<>();

  SelfTest(Json golden, String precision) throws BundleException {
    image = golden.text("image");
    tolerance = toleranceOf(precision);
    for (String name : golden.object("outputs").keys()) {
      Json values = golden.object("outputs").object(name);
      keys.put(name, new ArrayList<>(values.keys()));
      expected.put(name, values.keys().stream().mapToDouble(values::number).toArray());
    }
  }

  /** {@code network} has just run on the picture. */
  void check(Network network, ModelSpec model) throws BundleException {
    for (String name : expected.keySet()) {
      if (!keys.get(name).equals(keysOf(name, model))) {
        throw failure("its labels are not the ones that it was exported with");
      }
      double error = relativeError(summary(name, network, model), expected.get(name));
      if (!(error <= tolerance)) {
        throw failure("its " + name + " are off by " + Math.round(100 * error) + "%");
      }
    }
  }

  private static List<String> keysOf(String name, ModelSpec model) {
    if (name.equals("mean_box")) return BOX_COLUMNS;
    return name.equals("crop_logits") ? model.crops : model.labels;
  }

  /** A detector's rows are summed up, because rounding can reorder them. */
  private static double[] summary(String name, Network network, ModelSpec model)
      throws BundleException {
    boolean isBox = name.equals("mean_box");
    float[] values = network.output(isBox ? "boxes" : name.replaceFirst("^(max|mean)_", ""));
    if (values == null) throw LeafBundle.tooNew("the self-test of " + name);
    double[] summary = new double[keysOf(name, model).size()];
    int columns = model.isDetector && !isBox ? model.logitColumns() : summary.length;
    for (int column = 0; column < summary.length; column++) {
      double sum = 0;
      double peak = Double.NEGATIVE_INFINITY;
      for (int at = column; at < values.length; at += columns) {
        sum += values[at];
        peak = Math.max(peak, values[at]);
      }
      summary[column] = name.startsWith("max_") ? peak : sum * columns / values.length;
    }
    return summary;
  }

  /** The RMS error, over the spread of the expected values. */
  private static double relativeError(double[] found, double[] expected) {
    double mean = Arrays.stream(expected).average().orElse(0);
    double errors = 0;
    double deviations = 0;
    for (int i = 0; i < expected.length; i++) {
      errors += Math.pow(found[i] - expected[i], 2);
      deviations += Math.pow(expected[i] - mean, 2);
    }
    return Math.sqrt(errors / Math.max(deviations, expected.length));
  }

  /** Integer kernels differ between CPUs. */
  private static double toleranceOf(String precision) throws BundleException {
    switch (precision) {
      case "fp32":
        return 0.01;
      case "fp16":
        return 0.05;
      case "int8":
        return 0.15;
      default:
        throw LeafBundle.tooNew("the precision " + precision);
    }
  }

  private static BundleException failure(String cause) {
    return new BundleException("The model fails its self-test on this device: " + cause + ".");
  }
}
