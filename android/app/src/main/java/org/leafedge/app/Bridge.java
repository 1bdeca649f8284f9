package org.leafedge.app;

import android.os.Handler;
import android.os.HandlerThread;
import android.os.Looper;
import android.webkit.JavascriptInterface;
import android.webkit.WebView;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.json.JSONException;
import org.json.JSONObject;

/** Answers the page's calls, one at a time. The page's half is native/bridge.js. */
public final class Bridge {
  interface Function {
    /** Gives a JSON value, or a CompletableFuture of one if it must wait for the user. */
    Object call(JSONObject values) throws IOException, JSONException;
  }

  interface Procedure {
    void call(JSONObject values) throws IOException, JSONException;
  }

  private final Map<String, Function> functions = new HashMap<>();
  private final Handler main = new Handler(Looper.getMainLooper());
  private final Handler worker;
  private final WebView view;
  private boolean isClosed;

  Bridge(WebView view) {
    this.view = view;
    HandlerThread thread = new HandlerThread("leafedge");
    thread.start();
    worker = new Handler(thread.getLooper());
    view.addJavascriptInterface(this, "leafedgeShell");
  }

  void answer(String name, Function function) {
    functions.put(name, function);
  }

  void perform(String name, Procedure procedure) {
    answer(
        name,
        values -> {
          procedure.call(values);
          return null;
        });
  }

  /** The page stands still until this returns, so the work is done on another thread. */
  @JavascriptInterface
  public void post(String call) {
    worker.post(() -> handle(call));
  }

  /** {@code last} runs after the calls that are under way. */
  void close(Runnable last) {
    isClosed = true;
    worker.post(last);
    worker.getLooper().quitSafely();
  }

  private void handle(String text) {
    String id = "";
    try {
      JSONObject call = new JSONObject(text);
      String caller = id = call.getString("id");
      Object value = functions.get(call.getString("name")).call(call.getJSONObject("values"));
      if (value instanceof CompletableFuture) {
        ((CompletableFuture<?>) value).whenComplete((late, error) -> reply(caller, late, error));
      } else {
        reply(id, value, null);
      }
    } catch (IOException | JSONException | RuntimeException | LinkageError | OutOfMemoryError e) {
      reply(id, null, e);
    }
  }

  private void reply(String id, Object value, Throwable error) {
    Map<String, Object> reply = new HashMap<>();
    reply.put("id", id);
    reply.put("value", value);
    if (error != null) {
      reply.put("code", codeOf(error));
      reply.put("detail", String.valueOf(error.getMessage()));
    }
    String script = "globalThis.leafedgeReply?.(" + new JSONObject(reply) + ")";
    main.post(
        () -> {
          if (!isClosed) view.evaluateJavascript(script, null);
        });
  }

  private static String codeOf(Throwable error) {
    if (error instanceof Problem) return ((Problem) error).code;
    if (error instanceof OutOfMemoryError) return "memory";
    return error instanceof IOException ? "storage" : "cannot_run";
  }
}
