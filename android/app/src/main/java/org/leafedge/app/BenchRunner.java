package org.leafedge.app;

import android.app.Activity;
import android.app.Instrumentation;
import android.content.Context;
import android.os.Build;
import android.os.Bundle;
import android.os.Handler;
import android.os.Looper;
import android.os.PowerManager;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.json.JSONException;
import org.json.JSONObject;

/**
 * What {@code leafedge bench --device adb} starts, with {@code am instrument}. It runs
 * native/bench.js in a WebView that has no window. Such a page counts as visible, and is not slowed.
 */
public class BenchRunner extends Instrumentation {
  private static final File JOBS = new File("/data/local/tmp"); // only adb can write there
  private static final String JOB = "job/";

  private File scratch;
  private Page page; // no window holds it, so it would be collected as garbage

  @Override
  public void onCreate(Bundle arguments) {
    String name = arguments == null ? "" : arguments.getString("job", "");
    File job = new File(JOBS, new File(name).getName());
    // This runs once the app has been created.
    new Handler(Looper.getMainLooper()).post(() -> begin(getTargetContext(), job));
  }

  void begin(Context context, File job) {
    scratch = new File(context.getCacheDir(), "bench");
    Folders.delete(scratch);
    try {
      page = pageFor(context, new ZipFile(job));
    } catch (IOException error) {
      end("the job cannot be read: " + error.getMessage());
      return;
    }
    page.bridge.answer(
        "unpack",
        values -> {
          try (InputStream zip = new FileInputStream(job)) {
            return Folders.unpack(zip, scratch, "bundle");
          }
        });
    page.bridge.answer("phone", values -> describe(context.getSystemService(PowerManager.class)));
    page.bridge.perform("send", v -> sendStatus(0, with("leafedge", v.getString("line"))));
    page.bridge.perform("finish", values -> end(values.optString("error")));
    page.load("app/native/bench.html");
  }

  /** Its address and its storage are its own, so the user's model and history are not touched. */
  private Page pageFor(Context context, ZipFile zip) {
    return new Page(context, Page.ORIGIN + "bench/", scratch) {
      @Override
      InputStream open(String path) throws IOException {
        if (!path.startsWith(JOB)) return super.open(path);
        ZipEntry entry = zip.getEntry(path.substring(JOB.length()));
        if (entry == null) throw new FileNotFoundException(path);
        return zip.getInputStream(entry);
      }

      @Override
      void onGone() {
        end("its WebView crashed, or ran out of memory.");
      }
    };
  }

  /** Android then ends the process. */
  private void end(String error) {
    Folders.delete(scratch);
    if (error.isEmpty()) finish(Activity.RESULT_OK, new Bundle());
    else finish(Activity.RESULT_CANCELED, with("error", error.replaceAll("\\s+", " ")));
  }

  /** Without its serial number, or the name that its owner gave it. */
  private static JSONObject describe(PowerManager power) throws JSONException {
    boolean namesChip = Build.VERSION.SDK_INT >= Build.VERSION_CODES.S;
    JSONObject device =
        new JSONObject()
            .put("name", Build.MANUFACTURER + " " + Build.MODEL)
            .put("architecture", Build.SUPPORTED_ABIS[0])
            .put("chip", namesChip ? Build.SOC_MODEL : Build.HARDWARE)
            .put("system", "Android " + Build.VERSION.RELEASE)
            .put("battery_saver", power.isPowerSaveMode() ? "on" : "off")
            .put("screen", power.isInteractive() ? "on" : "off");
    JSONObject phone = new JSONObject().put("device", device);
    if (Build.VERSION.SDK_INT < Build.VERSION_CODES.Q) return phone;
    boolean isThrottled = power.getCurrentThermalStatus() != PowerManager.THERMAL_STATUS_NONE;
    return phone.put("throttled", isThrottled);
  }

  private static Bundle with(String key, String value) {
    Bundle bundle = new Bundle();
    bundle.putString(key, value);
    return bundle;
  }
}
