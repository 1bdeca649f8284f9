package org.leafedge.app;

import java.io.File;
import java.io.PrintWriter;
import org.junit.Test;
import org.leafedge.testing.Vectors;
import org.robolectric.annotation.Config;

/** The phone behind tests/android/fake_adb.py. It writes what `am instrument -r` would print. */
@Config(sdk = 35)
public class BenchPhone extends OnAndroid {
  @Test
  public void runTheJob() throws Exception {
    File job = new File(Vectors.setting("leafedge.job"));
    try (PrintWriter out = new PrintWriter(Vectors.setting("leafedge.said"), "UTF-8")) {
      String status = "INSTRUMENTATION_STATUS: leafedge=%s%nINSTRUMENTATION_STATUS_CODE: 0%n";
      String error = BenchRunner.run(app, platform, job, line -> out.printf(status, line));
      if (error != null) out.println("INSTRUMENTATION_RESULT: error=" + error);
      out.println("INSTRUMENTATION_CODE: " + (error == null ? -1 : 0));
    }
  }
}
