package org.leafedge.core;

import java.io.File;

/** The two things that a plain JVM lacks. */
public interface Platform {
  /** Starts a TFLite model. */
  Engine open(File model) throws BundleException;

  /** Decodes a photo. A JPEG shrinks by {@link PhotoFile#reduction} for {@code minSide}. */
  Picture decode(byte[] photo, int minSide) throws PhotoException;
}
