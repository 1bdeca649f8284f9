package org.leafedge.core;

import java.util.Arrays;

/** Adds up the time that each stage of one answer takes. */
final class Stopwatch {
  static final int DECODE = 0;
  static final int PREPROCESS = 1;
  static final int INFERENCE = 2;
  static final int POSTPROCESS = 3;
  static final String[] STAGES = {"decode", "preprocess", "inference", "postprocess"};

  final long[] nanoseconds = new long[STAGES.length];
  private long last;

  void start() {
    Arrays.fill(nanoseconds, 0);
    last = System.nanoTime();
  }

  void lap(int stage) {
    long now = System.nanoTime();
    nanoseconds[stage] += now - last;
    last = now;
  }
}
