package org.leafedge.app;

import android.os.Looper;
import android.webkit.ValueCallback;
import android.webkit.WebView;
import org.robolectric.annotation.Implementation;
import org.robolectric.annotation.Implements;
import org.robolectric.annotation.RealObject;
import org.robolectric.shadows.ShadowWebView;

/** A WebView whose page is in Chromium. Like the real one, it works only on the main thread. */
@Implements(WebView.class)
public class RemoteWebView extends ShadowWebView {
  static WebView latest;

  @RealObject private WebView view;

  @Implementation
  @Override
  protected void loadUrl(String url) {
    latest = view;
    tell("load", url);
  }

  @Implementation
  @Override
  protected void evaluateJavascript(String script, ValueCallback<String> callback) {
    tell("script", script);
  }

  private static void tell(String kind, String value) {
    if (!Looper.getMainLooper().isCurrentThread()) throw new AssertionError("on another thread");
    Phone.tell(kind, value);
  }
}
