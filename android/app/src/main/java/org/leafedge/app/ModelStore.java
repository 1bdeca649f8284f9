package org.leafedge.app;

import android.content.Context;
import android.content.SharedPreferences;
import java.io.File;
import java.io.InputStream;
import java.util.UUID;
import org.leafedge.core.BundleException;
import org.leafedge.core.BundleZip;
import org.leafedge.core.Platform;
import org.leafedge.core.Predictor;

/** The imported bundle. A new one replaces it only after passing its self-test on this phone. */
final class ModelStore {
  private static final String CURRENT = "folder";

  private final File root;
  private final SharedPreferences preferences;
  private final Platform platform;

  ModelStore(Context context, Platform platform) {
    root = new File(context.getFilesDir(), "models");
    preferences = context.getSharedPreferences("model", Context.MODE_PRIVATE);
    this.platform = platform;
  }

  /** Null if none was imported. */
  Predictor open() throws BundleException {
    removeOthers();
    String name = preferences.getString(CURRENT, null);
    return name == null ? null : Predictor.load(BundleZip.open(new File(root, name)), platform);
  }

  Predictor replace(InputStream zip) throws BundleException {
    File folder = new File(root, UUID.randomUUID().toString());
    try {
      Predictor predictor = Predictor.load(BundleZip.unpack(zip, folder), platform);
      preferences.edit().putString(CURRENT, folder.getName()).commit();
      return predictor;
    } finally {
      removeOthers();
    }
  }

  private void removeOthers() {
    String current = preferences.getString(CURRENT, null);
    File[] others = root.listFiles((parent, name) -> !name.equals(current));
    if (others != null) for (File other : others) BundleZip.delete(other);
  }
}
