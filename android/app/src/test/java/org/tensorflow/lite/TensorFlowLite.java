package org.tensorflow.lite;

/** Stands in for LiteRT's class, whose native library loads only on Android. */
public final class TensorFlowLite {
  public static String runtimeVersion() {
    return "through a pipe";
  }
}
