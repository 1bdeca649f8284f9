package org.leafedge.app;

import android.content.Context;
import android.graphics.Bitmap;
import android.util.Log;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import org.json.JSONException;
import org.json.JSONObject;
import org.leafedge.core.Status;

/** Past diagnoses, in the words that were shown: a JSON file and a small photo for each. */
final class History {
  private static final int PHOTO_SIDE = 480;

  static final class Entry {
    final long time;
    final Status status;
    final String headline;
    final String detail;
    final String model;
    final boolean isDemonstration;
    final File photo;
    private final File file;

    private Entry(File file) throws IOException, JSONException {
      byte[] bytes = Files.readAllBytes(file.toPath());
      JSONObject json = new JSONObject(new String(bytes, StandardCharsets.UTF_8));
      time = json.getLong("time");
      status = Status.valueOf(json.getString("status"));
      headline = json.getString("headline");
      detail = json.getString("detail");
      model = json.getString("model");
      isDemonstration = json.getBoolean("demonstration");
      photo = new File(file.getParent(), file.getName().replace(".json", ".jpg"));
      this.file = file;
    }

    void delete() {
      file.delete();
      photo.delete();
    }
  }

  private final File folder;
  private final Wording wording;

  History(Context context) {
    folder = new File(context.getFilesDir(), "history");
    wording = new Wording(context);
  }

  /** The JSON file appears last and whole, so an entry is never torn. */
  void add(Finding finding, String crop) throws IOException {
    long time = System.currentTimeMillis();
    while (new File(folder, time + ".json").exists()) time++;
    Files.createDirectories(folder.toPath());
    try (OutputStream file = Files.newOutputStream(new File(folder, time + ".jpg").toPath())) {
      small(finding.photo).compress(Bitmap.CompressFormat.JPEG, 85, file);
    }
    File draft = new File(folder, "draft");
    Files.write(draft.toPath(), describe(finding, crop, time).getBytes(StandardCharsets.UTF_8));
    File entry = new File(folder, time + ".json");
    Files.move(draft.toPath(), entry.toPath(), StandardCopyOption.ATOMIC_MOVE);
  }

  /** Newest first. A damaged entry does not hide the others. */
  List<Entry> read() {
    List<Entry> entries = new ArrayList<>();
    File[] files = folder.listFiles((parent, name) -> name.endsWith(".json"));
    for (File file : files == null ? new File[0] : files) {
      try {
        entries.add(new Entry(file));
      } catch (IOException | JSONException | IllegalArgumentException error) {
        Log.w("leafedge", "Skipping " + file, error);
      }
    }
    entries.sort((first, second) -> Long.compare(second.time, first.time));
    return entries;
  }

  private String describe(Finding finding, String crop, long time) throws IOException {
    try {
      return new JSONObject()
          .put("time", time)
          .put("status", finding.answer.status().name())
          .put("label", finding.answer.label())
          .put("confidence", finding.answer.confidence())
          .put("known_crop", crop)
          .put("headline", wording.headline(finding))
          .put("detail", wording.detail(finding))
          .put("model", finding.bundle.name)
          .put("demonstration", finding.bundle.isDemonstration)
          .toString();
    } catch (JSONException error) {
      throw new IOException(error);
    }
  }

  private static Bitmap small(Bitmap photo) {
    double scale = Math.min(1, (double) PHOTO_SIDE / Math.max(photo.getWidth(), photo.getHeight()));
    int width = (int) Math.ceil(photo.getWidth() * scale);
    return Bitmap.createScaledBitmap(
        photo, width, (int) Math.ceil(photo.getHeight() * scale), true);
  }
}
