package org.leafedge.app;

import android.app.Activity;
import android.app.Instrumentation;
import android.content.Context;
import android.os.Build;
import android.os.Bundle;
import android.os.PowerManager;
import android.os.Process;
import java.io.File;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.leafedge.core.Benchmark;
import org.leafedge.core.BundleException;
import org.leafedge.core.PhotoException;
import org.leafedge.core.Platform;

/** What {@code leafedge bench --device adb} starts, with {@code am instrument}. */
public final class BenchRunner extends Instrumentation {
  private static final String KEY = "leafedge";
  private static final File JOBS = new File("/data/local/tmp"); // only adb can write there

  private File job;

  @Override
  public void onCreate(Bundle arguments) {
    job =
        new File(JOBS, new File(arguments == null ? "" : arguments.getString("job", "")).getName());
    start();
  }

  @Override
  public void onStart() {
    // This thread starts with a raised priority, which the app's own does not have.
    Process.setThreadPriority(Process.THREAD_PRIORITY_DEFAULT);
    String error =
        run(getTargetContext(), new AndroidPlatform(), job, line -> sendStatus(0, with(KEY, line)));
    if (error == null) finish(Activity.RESULT_OK, new Bundle());
    else finish(Activity.RESULT_CANCELED, with("error", error));
  }

  /** What went wrong, on one line, or null. */
  static String run(Context context, Platform platform, File job, Consumer<String> host) {
    PowerManager power = context.getSystemService(PowerManager.class);
    Benchmark.Device phone =
        new Benchmark.Device() {
          @Override
          public Map<String, String> describe() {
            return describePhone(power);
          }

          @Override
          public Boolean isThrottled() {
            if (Build.VERSION.SDK_INT < Build.VERSION_CODES.Q) return null;
            return power.getCurrentThermalStatus() != PowerManager.THERMAL_STATUS_NONE;
          }

          @Override
          public void send(String message) {
            host.accept(message);
          }
        };
    try {
      Benchmark.run(job, new File(context.getCacheDir(), "bench"), platform, phone);
      return null;
    } catch (IOException | BundleException | PhotoException | OutOfMemoryError error) {
      return String.valueOf(error.getMessage()).replaceAll("\\s+", " ");
    }
  }

  /** Without its serial number, or the name that its owner gave it. */
  private static Map<String, String> describePhone(PowerManager power) {
    boolean namesChip = Build.VERSION.SDK_INT >= Build.VERSION_CODES.S;
    Map<String, String> phone = new LinkedHashMap<>();
    phone.put("name", Build.MANUFACTURER + " " + Build.MODEL);
    phone.put("architecture", Build.SUPPORTED_ABIS[0]);
    phone.put("chip", namesChip ? Build.SOC_MODEL : Build.HARDWARE);
    phone.put("system", "Android " + Build.VERSION.RELEASE);
    phone.put("battery_saver", power.isPowerSaveMode() ? "on" : "off");
    phone.put("screen", power.isInteractive() ? "on" : "off");
    return phone;
  }

  private static Bundle with(String key, String value) {
    Bundle bundle = new Bundle();
    bundle.putString(key, value);
    return bundle;
  }
}
