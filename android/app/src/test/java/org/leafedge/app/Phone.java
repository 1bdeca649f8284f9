package org.leafedge.app;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.robolectric.Shadows.shadowOf;

import android.Manifest;
import android.app.Activity;
import android.app.AlertDialog;
import android.app.Application;
import android.content.ClipData;
import android.content.Intent;
import android.net.Uri;
import android.os.Bundle;
import android.os.Looper;
import android.os.ParcelFileDescriptor;
import android.provider.MediaStore;
import android.webkit.JavascriptInterface;
import android.webkit.JsPromptResult;
import android.webkit.JsResult;
import android.webkit.PermissionRequest;
import android.webkit.WebChromeClient.FileChooserParams;
import android.webkit.WebResourceRequest;
import android.webkit.WebResourceResponse;
import android.webkit.WebView;
import com.google.common.io.ByteStreams;
import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Base64;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.TimeUnit;
import org.json.JSONArray;
import org.json.JSONObject;
import org.junit.Assume;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.android.controller.ActivityController;
import org.robolectric.annotation.Config;
import org.robolectric.annotation.ConscryptMode;
import org.robolectric.shadows.ShadowActivity;
import org.robolectric.shadows.ShadowAlertDialog;
import org.robolectric.shadows.ShadowLooper;
import org.robolectric.shadows.ShadowToast;
import org.robolectric.util.ReflectionHelpers;

/**
 * Android's part around the app, for tests/android/shell.py. Each line of input is an order, and
 * the reply lists what the app did about it. It runs as Android 8 or 15.
 */
@RunWith(RobolectricTestRunner.class)
@Config(
    sdk = {26, 35},
    shadows = RemoteWebView.class)
@ConscryptMode(ConscryptMode.Mode.OFF)
public class Phone {
  private static final Queue<JSONArray> EVENTS = new ConcurrentLinkedQueue<>();

  private final Application app = RuntimeEnvironment.getApplication();
  private ActivityController<MainActivity> screen;
  private ShadowActivity.IntentForResult asked;
  private ShadowActivity.PermissionsRequest answered;
  private boolean allowsCamera;

  static void tell(String kind, Object value) {
    EVENTS.add(new JSONArray().put(kind).put(value));
  }

  @Test
  public void followOrders() throws Exception {
    Assume.assumeNotNull(System.getProperty("leafedge.python"));
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = orders.readLine()) != null; ) {
      follow(new JSONObject(line));
      do settle();
      while (screen != null && answerPrompts(shadowOf(screen.get())));
      System.out.println("\nevents " + new JSONArray(EVENTS));
      EVENTS.clear();
    }
  }

  private void follow(JSONObject order) throws Exception {
    WebView view = RemoteWebView.latest;
    switch (order.getString("do")) {
      case "locate":
        tell("storage", app.getDataDir());
        break;
      case "start":
        if (screen != null) screen.pause().stop().destroy();
        screen = Robolectric.buildActivity(MainActivity.class).setup();
        break;
      case "bench":
        bench(new File(order.getString("job")));
        break;
      case "get":
        get(view, Uri.parse(order.getString("url")));
        break;
      case "call":
        call(view, order.getString("object"), order.getString("method"), order.getString("text"));
        break;
      case "allow":
        allowsCamera = true;
        break;
      case "camera":
        shadowOf(view).getWebChromeClient().onPermissionRequest(new CameraRequest());
        break;
      case "choose":
        shadowOf(view)
            .getWebChromeClient()
            .onShowFileChooser(view, this::chosen, new Chooser(order));
        break;
      case "pick":
        pick(order.getJSONArray("files"));
        break;
      case "ask":
        ask(view, order.getString("suggested"));
        break;
      case "crash":
        shadowOf(view).getWebViewClient().onRenderProcessGone(view, null);
        break;
      default:
        throw new AssertionError(order);
    }
  }

  /** A call goes to the worker, and its reply comes back by the main thread. */
  private static void settle() {
    ForkJoinPool.commonPool().awaitQuiescence(1, TimeUnit.MINUTES);
    shadowOf(Looper.getMainLooper()).idle();
    for (Looper looper : ShadowLooper.getAllLoopers()) {
      if (looper.getThread().getName().equals("leafedge")) {
        try {
          shadowOf(looper).idle();
        } catch (IllegalStateException hasQuit) {
          // It belonged to an earlier page.
        }
      }
    }
    shadowOf(Looper.getMainLooper()).idle();
  }

  private boolean answerPrompts(ShadowActivity activity) {
    if (ShadowToast.getLatestToast() != null) tell("toast", ShadowToast.getTextOfLatestToast());
    ShadowToast.reset();
    for (ShadowActivity.IntentForResult next;
        (next = activity.getNextStartedActivityForResult()) != null; ) {
      if (next.intent.getAction().endsWith("REQUEST_PERMISSIONS")) continue;
      asked = next;
      tell("intent", next.intent.getAction());
    }
    ShadowActivity.PermissionsRequest request = activity.getLastRequestedPermission();
    if (request == answered) return false;
    answered = request;
    if (allowsCamera) shadowOf(app).grantPermissions(Manifest.permission.CAMERA);
    // Android ignores a second request until it has delivered the answer to the first.
    ReflectionHelpers.setField(screen.get(), "mHasCurrentPermissionsRequest", false);
    int[] answer = {allowsCamera ? 0 : -1};
    screen.get().onRequestPermissionsResult(0, request.requestedPermissions, answer);
    return true;
  }

  private void bench(File job) {
    new BenchRunner() {
      @Override
      public void sendStatus(int code, Bundle status) {
        tell("printed", "INSTRUMENTATION_STATUS: leafedge=" + status.getString("leafedge"));
        tell("printed", "INSTRUMENTATION_STATUS_CODE: " + code);
      }

      @Override
      public void finish(int code, Bundle results) {
        for (String key : results.keySet()) {
          tell("printed", "INSTRUMENTATION_RESULT: " + key + "=" + results.getString(key));
        }
        tell("printed", "INSTRUMENTATION_CODE: " + code);
      }
    }.begin(app, job);
  }

  private static void get(WebView view, Uri url) throws Exception {
    Class<?>[] type = {WebResourceRequest.class};
    WebResourceRequest request =
        (WebResourceRequest) Proxy.newProxyInstance(type[0].getClassLoader(), type, (a, b, c) -> url);
    WebResourceResponse response =
        shadowOf(view).getWebViewClient().shouldInterceptRequest(view, request);
    if (response == null) return;
    tell("status", response.getStatusCode());
    tell("type", response.getMimeType());
    tell("body", base64Of(response.getData()));
  }

  /** The page reaches only annotated methods, and on a thread that is not the main one. */
  private static void call(WebView view, String name, String method, String text) throws Exception {
    Object bridge = shadowOf(view).getJavascriptInterface(name);
    Method found = bridge.getClass().getMethod(method, String.class);
    if (!found.isAnnotationPresent(JavascriptInterface.class)) throw new AssertionError(found);
    Thread thread = new Thread(() -> ((Bridge) bridge).post(text));
    thread.start();
    thread.join();
  }

  /** Plays the picker or the camera app that was started. No files means going back. */
  private void pick(JSONArray files) throws Exception {
    Intent result = new Intent();
    for (int i = 0; i < files.length(); i++) {
      Uri file = Uri.fromFile(new File(files.getString(i)));
      if (asked.intent.hasExtra(MediaStore.EXTRA_OUTPUT)) {
        Uri lent = asked.intent.getParcelableExtra(MediaStore.EXTRA_OUTPUT);
        try (OutputStream photo = writeTo(lent)) {
          Files.copy(Paths.get(file.getPath()), photo);
        }
        result = null;
      } else if (files.length() == 1) {
        result.setData(file);
      } else if (i == 0) {
        result.setClipData(ClipData.newRawUri("", file));
      } else if (asked.intent.getBooleanExtra(Intent.EXTRA_ALLOW_MULTIPLE, false)) {
        result.getClipData().addItem(new ClipData.Item(file));
      }
      if (Intent.ACTION_CREATE_DOCUMENT.equals(asked.intent.getAction())) {
        shadowOf(app.getContentResolver())
            .registerOutputStream(file, new FileOutputStream(file.getPath()));
      }
    }
    int code = files.length() == 0 ? Activity.RESULT_CANCELED : Activity.RESULT_OK;
    screen.get().onActivityResult(asked.requestCode, code, result);
  }

  private OutputStream writeTo(Uri lent) throws Exception {
    if ((asked.intent.getFlags() & Intent.FLAG_GRANT_WRITE_URI_PERMISSION) == 0) {
      throw new SecurityException("the camera app may not write to " + lent);
    }
    return new ParcelFileDescriptor.AutoCloseOutputStream(
        app.getContentResolver().openFileDescriptor(lent, "w"));
  }

  private void chosen(Uri[] photos) {
    JSONArray files = new JSONArray();
    for (Uri photo : photos == null ? new Uri[0] : photos) {
      try {
        InputStream content =
            new FileInputStream(
                app.getContentResolver().openFileDescriptor(photo, "r").getFileDescriptor());
        files.put(new JSONArray().put(photo.getLastPathSegment()).put(base64Of(content)));
      } catch (Exception error) {
        throw new AssertionError(error);
      }
    }
    tell("chosen", files);
  }

  /** The user says yes to confirm() and to prompt(). */
  private static void ask(WebView view, String suggested) {
    JsResult yes = new JsResult(done -> tell("confirmed", done.getResult()));
    shadowOf(view).getWebChromeClient().onJsConfirm(view, "", "Sure?", yes);
    ShadowAlertDialog.getLatestAlertDialog().getButton(AlertDialog.BUTTON_POSITIVE).performClick();
    JsPromptResult text =
        new JsPromptResult(done -> tell("typed", ((JsPromptResult) done).getStringResult()));
    shadowOf(view).getWebChromeClient().onJsPrompt(view, "", "Name?", suggested, text);
    ShadowAlertDialog.getLatestAlertDialog().getButton(AlertDialog.BUTTON_POSITIVE).performClick();
  }

  private static String base64Of(InputStream stream) throws Exception {
    try (InputStream open = stream) {
      return Base64.getEncoder().encodeToString(ByteStreams.toByteArray(open));
    }
  }

  private static final class CameraRequest extends PermissionRequest {
    public Uri getOrigin() {
      return Uri.parse(Page.ORIGIN);
    }

    public String[] getResources() {
      return new String[] {RESOURCE_VIDEO_CAPTURE};
    }

    public void grant(String[] resources) {
      tell("granted", resources[0].equals(RESOURCE_VIDEO_CAPTURE));
    }

    public void deny() {
      tell("granted", false);
    }
  }

  private static final class Chooser extends FileChooserParams {
    private final JSONObject input;

    Chooser(JSONObject input) {
      this.input = input;
    }

    public int getMode() {
      return input.optBoolean("multiple") ? MODE_OPEN_MULTIPLE : MODE_OPEN;
    }

    public boolean isCaptureEnabled() {
      return input.optBoolean("capture");
    }

    public String[] getAcceptTypes() {
      return new String[] {"image/*"};
    }

    public CharSequence getTitle() {
      return null;
    }

    public String getFilenameHint() {
      return null;
    }

    public Intent createIntent() {
      throw new UnsupportedOperationException();
    }
  }
}
