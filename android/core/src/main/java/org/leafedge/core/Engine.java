package org.leafedge.core;

import java.util.Map;

/** Turns one uint8 tensor into named float tensors, and knows nothing of leaves. */
public interface Engine extends AutoCloseable {
  int[] inputShape();

  /** Null if the model has no such output. */
  int[] outputShape(String name);

  void run(byte[] pixels) throws BundleException;

  /** Copies an output of the last run. */
  void read(String name, float[] values);

  /** At least "runtime", "version" and "device". */
  Map<String, String> info();

  @Override
  void close();
}
