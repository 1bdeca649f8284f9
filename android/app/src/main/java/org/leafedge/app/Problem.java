package org.leafedge.app;

import java.io.IOException;

/** A fault that the user is told of. The page's language files hold the text for its code. */
final class Problem extends IOException {
  private static final long serialVersionUID = 1;

  final String code;

  /** {@code detail} is in English, for an engineer. */
  Problem(String code, String detail) {
    super(detail);
    this.code = code;
  }
}
