package org.leafedge.app;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.nio.file.Files;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** The networks that the page has started, by their file. The page's half is native/litert.js. */
final class Networks {
  private final Map<File, LiteRtEngine> engines = new HashMap<>();
  private final File storage;

  Networks(File storage, Bridge bridge) {
    this.storage = storage;
    bridge.answer("verify", values -> verify(fileOf(values), values.getString("sha256")));
    bridge.answer("start", values -> start(fileOf(values)));
    bridge.answer("run", values -> run(fileOf(values), values.getString("pixels")));
    bridge.answer("engine", values -> LiteRtEngine.describe());
  }

  /** Frees the networks whose files were deleted. */
  void closeDeleted() {
    for (File file : engines.keySet().toArray(new File[0])) {
      if (!file.exists()) engines.remove(file).close();
    }
  }

  void close() {
    for (LiteRtEngine engine : engines.values()) engine.close();
    engines.clear();
  }

  private File fileOf(JSONObject values) throws IOException, JSONException {
    return Folders.inside(storage, values.getString("path"));
  }

  private JSONObject start(File file) throws JSONException {
    LiteRtEngine engine = engines.computeIfAbsent(file, LiteRtEngine::new);
    return LiteRtEngine.describe().put("input", new JSONArray(engine.inputShape()));
  }

  private JSONObject run(File file, String pixels) throws JSONException {
    Map<String, byte[]> outputs = engines.get(file).run(Base64.getDecoder().decode(pixels));
    JSONObject texts = new JSONObject();
    for (String name : outputs.keySet()) {
      texts.put(name, Base64.getEncoder().encodeToString(outputs.get(name)));
    }
    return texts;
  }

  /** Returns its length. It is checked here so that the page need never hold it. */
  private static long verify(File file, String sha256) throws Problem {
    try (InputStream stream = Files.newInputStream(file.toPath())) {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      byte[] block = new byte[1 << 16];
      for (int count; (count = stream.read(block)) >= 0; ) digest.update(block, 0, count);
      if (new BigInteger(1, digest.digest()).equals(new BigInteger(sha256, 16))) {
        return file.length();
      }
    } catch (IOException | NoSuchAlgorithmException error) {
      throw new Problem("download", file.getName() + " cannot be read");
    }
    throw new Problem("download", file.getName() + ": its checksum is wrong");
  }
}
