package org.leafedge.core;

/** One photo cannot be read. */
public final class PhotoException extends Exception {
  private static final long serialVersionUID = 1;

  public PhotoException(String message) {
    super(message);
  }
}
