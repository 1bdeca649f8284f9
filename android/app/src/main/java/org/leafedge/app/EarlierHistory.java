package org.leafedge.app;

import android.content.Context;
import android.content.SharedPreferences;
import java.io.File;
import java.io.IOException;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** What the first release stored. native/earlier-history.js copies it into the page's storage. */
final class EarlierHistory {
  private final File folder;
  private final SharedPreferences choices;

  EarlierHistory(Context context, Bridge bridge) {
    folder = new File(context.getFilesDir(), "history");
    choices = context.getSharedPreferences("choices", Context.MODE_PRIVATE);
    bridge.answer("earlierHistory", values -> list());
    bridge.perform("forgetEarlier", values -> forget(values.getString("name")));
  }

  /** The chosen crop is given only once, or it would replace a later choice. */
  private JSONObject list() throws JSONException {
    JSONArray names = new JSONArray();
    String[] files = folder.list((parent, name) -> name.endsWith(".json"));
    if (files != null) for (String file : files) names.put(file.replace(".json", ""));
    String crop = choices.getString("crop", null);
    choices.edit().clear().apply();
    return new JSONObject().put("names", names).put("crop", crop);
  }

  private void forget(String name) throws IOException {
    Folders.inside(folder, name + ".json").delete();
    Folders.inside(folder, name + ".jpg").delete();
  }
}
