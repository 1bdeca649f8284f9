package org.leafedge.app;

import android.content.Context;
import android.content.SharedPreferences;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.util.UUID;

/** The imported bundle. The page says when a new one has passed its self-test. */
final class ModelStore {
  private static final String MODELS = "models/";
  private static final String CURRENT = "folder";

  private final File storage;
  private final SharedPreferences preferences;

  ModelStore(Context context) {
    storage = context.getFilesDir();
    preferences = context.getSharedPreferences("model", Context.MODE_PRIVATE);
  }

  /** Its path in the app's storage, or null if none was imported. */
  String current() {
    String name = preferences.getString(CURRENT, null);
    return name == null ? null : Folders.bundleIn(storage, MODELS + name);
  }

  String unpack(InputStream zip) throws IOException {
    return Folders.unpack(zip, storage, MODELS + UUID.randomUUID());
  }

  /** Takes a path that {@link #unpack} gave. */
  void keep(String path) throws IOException {
    if (!preferences.edit().putString(CURRENT, path.split("/")[1]).commit()) {
      throw new IOException("the choice of model cannot be stored");
    }
  }

  void removeOthers() {
    String current = preferences.getString(CURRENT, null);
    File[] others = new File(storage, MODELS).listFiles((parent, name) -> !name.equals(current));
    if (others != null) for (File other : others) Folders.delete(other);
  }
}
