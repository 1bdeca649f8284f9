package org.leafedge.core;

/** Act on an answer only when it is OK. The others carry the best guess, and a {@link Reason}. */
public enum Status {
  OK,
  UNSURE,
  RETAKE
}
