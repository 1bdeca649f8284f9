package org.leafedge.app;

import android.content.Context;
import android.webkit.RenderProcessGoneDetail;
import android.webkit.WebResourceRequest;
import android.webkit.WebResourceResponse;
import android.webkit.WebSettings;
import android.webkit.WebView;
import android.webkit.WebViewClient;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Collections;
import java.util.Map;

/** A WebView with the browser app in it. Every request is answered from the phone itself. */
abstract class Page extends WebViewClient {
  // Android keeps this host for apps' own files. With https, the page may use the camera.
  // The history is stored under this address, so it must never change.
  static final String ORIGIN = "https://appassets.androidplatform.net/";
  private static final String FILES = "files/";
  private static final Map<String, String> HEADERS =
      Collections.singletonMap("Cache-Control", "no-store");

  final WebView view;
  final Bridge bridge;
  final Networks networks;
  private final Context context;
  private final String root;
  private final File storage;

  /** The page finds the app's assets at {@code root}, and {@code storage} in files/ below it. */
  Page(Context context, String root, File storage) {
    this.context = context;
    this.root = root;
    this.storage = storage;
    view = new WebView(context);
    view.setWebViewClient(this);
    WebSettings settings = view.getSettings();
    settings.setJavaScriptEnabled(true);
    settings.setDomStorageEnabled(true);
    settings.setAllowFileAccess(false);
    settings.setMediaPlaybackRequiresUserGesture(false); // the live view starts after a prompt
    bridge = new Bridge(view);
    networks = new Networks(storage, bridge);
  }

  /** The WebView's own process crashed, or Android took its memory. */
  abstract void onGone();

  void load(String path) {
    view.loadUrl(root + path);
  }

  void close() {
    bridge.close(networks::close);
    view.destroy();
  }

  InputStream open(String path) throws IOException {
    if (!path.startsWith(FILES)) return context.getAssets().open(path);
    return new FileInputStream(Folders.inside(storage, path.substring(FILES.length())));
  }

  @Override
  public WebResourceResponse shouldInterceptRequest(WebView unused, WebResourceRequest request) {
    // What is left to the WebView fails, since the app has no permission to use the network.
    if (!request.getUrl().toString().startsWith(root)) return null;
    String path = request.getUrl().getPath().substring(root.length() - ORIGIN.length() + 1);
    try {
      return new WebResourceResponse(typeOf(path), "utf-8", 200, "OK", HEADERS, open(path));
    } catch (IOException missing) {
      InputStream nothing = new ByteArrayInputStream(new byte[0]);
      return new WebResourceResponse("text/plain", "utf-8", 404, "Not Found", HEADERS, nothing);
    }
  }

  /** No other page may reach the bridge. */
  @Override
  public boolean shouldOverrideUrlLoading(WebView unused, WebResourceRequest request) {
    return !request.getUrl().toString().startsWith(root);
  }

  @Override
  public boolean onRenderProcessGone(WebView unused, RenderProcessGoneDetail detail) {
    onGone();
    return true;
  }

  /** A module needs its type, which some Androids lack. A bundle's file is never a script. */
  private static String typeOf(String path) {
    if (path.startsWith(FILES)) return "application/octet-stream";
    if (path.endsWith(".js")) return "text/javascript";
    if (path.endsWith(".css")) return "text/css";
    return path.endsWith(".html") ? "text/html" : "application/octet-stream";
  }
}
