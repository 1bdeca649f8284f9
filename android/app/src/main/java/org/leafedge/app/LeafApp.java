package org.leafedge.app;

import android.app.Application;
import org.leafedge.core.Platform;

/** Holds what outlives a rotation of the screen. */
public class LeafApp extends Application {
  private Session session;

  /** Made on first use, so that a benchmark does not also load the user's model. */
  Session session() {
    if (session == null) session = new Session(this, platform());
    return session;
  }

  Platform platform() {
    return new AndroidPlatform();
  }
}
