package org.leafedge.app;

import android.content.Intent;
import android.net.Uri;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Base64;
import java.util.concurrent.CompletableFuture;

/** The files that the user picks: a model's zip to read, and a place to save an export. */
final class Documents {
  private final MainActivity activity;
  private volatile Uri chosen;
  private OutputStream target;

  Documents(MainActivity activity, Bridge bridge) {
    this.activity = activity;
    // Messaging apps give a zip all sorts of types.
    bridge.answer("chooseZip", values -> choose(picker(Intent.ACTION_OPEN_DOCUMENT, "*/*")));
    bridge.answer(
        "chooseTarget",
        values -> {
          closeTarget();
          Intent intent = picker(Intent.ACTION_CREATE_DOCUMENT, values.getString("type"));
          return choose(intent.putExtra(Intent.EXTRA_TITLE, values.getString("name")));
        });
    bridge.perform("write", v -> write(v.getString("bytes"), v.getBoolean("isLast")));
  }

  static Intent picker(String action, String type) {
    return new Intent(action).addCategory(Intent.CATEGORY_OPENABLE).setType(type);
  }

  InputStream readChosen() throws Problem {
    try {
      return activity.getContentResolver().openInputStream(chosen);
    } catch (IOException | SecurityException error) {
      throw new Problem("zip", error.getMessage());
    }
  }

  /** Whether the user chose one. */
  private CompletableFuture<Boolean> choose(Intent picker) {
    return activity
        .ask(picker)
        .thenApply(
            result -> {
              chosen = result == null ? null : result.getData();
              return chosen != null;
            });
  }

  private void write(String bytes, boolean isLast) throws Problem {
    try {
      if (target == null) target = activity.getContentResolver().openOutputStream(chosen);
      target.write(Base64.getDecoder().decode(bytes));
      if (isLast) closeTarget();
    } catch (IOException | SecurityException error) {
      throw new Problem("not_written", error.getMessage());
    }
  }

  private void closeTarget() throws IOException {
    OutputStream open = target;
    target = null;
    if (open != null) open.close();
  }
}
