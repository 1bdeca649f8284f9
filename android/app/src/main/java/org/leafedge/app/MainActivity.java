package org.leafedge.app;

import android.Manifest;
import android.app.Activity;
import android.content.ActivityNotFoundException;
import android.content.Intent;
import android.content.pm.PackageManager;
import android.os.Build;
import android.os.Bundle;
import android.widget.FrameLayout;
import android.widget.Toast;
import android.window.OnBackInvokedDispatcher;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** The one screen, which shows the browser app. */
public final class MainActivity extends Activity {
  private final Map<Integer, CompletableFuture<Intent>> results = new HashMap<>();
  private int lastRequest;
  private CompletableFuture<Boolean> cameraAnswer = CompletableFuture.completedFuture(false);
  private FrameLayout frame;
  private Page page;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    frame = new FrameLayout(this);
    frame.setFitsSystemWindows(true); // from Android 15, an app also lies under the system's bars
    setContentView(frame);
    if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.TIRAMISU) {
      getOnBackInvokedDispatcher()
          .registerOnBackInvokedCallback(OnBackInvokedDispatcher.PRIORITY_DEFAULT, this::goBack);
    }
    openPage();
  }

  @Override
  protected void onDestroy() {
    closePage();
    super.onDestroy();
  }

  /** Android 16 uses the callback above in its place. */
  @Override
  @SuppressWarnings("deprecation")
  public void onBackPressed() {
    goBack();
  }

  /** Starts another app, from any thread. Its result is null if the user went back. */
  CompletableFuture<Intent> ask(Intent intent) {
    CompletableFuture<Intent> result = new CompletableFuture<>();
    runOnUiThread(
        () -> {
          try {
            results.put(++lastRequest, result);
            startActivityForResult(intent, lastRequest);
          } catch (ActivityNotFoundException | SecurityException error) {
            Toast.makeText(this, R.string.no_app, Toast.LENGTH_LONG).show();
            result.complete(null);
          }
        });
    return result;
  }

  @Override
  protected void onActivityResult(int request, int code, Intent data) {
    CompletableFuture<Intent> result = results.remove(request);
    if (result == null) return; // Android has restarted the app since it asked
    result.complete(code != RESULT_OK ? null : data == null ? new Intent() : data);
  }

  CompletableFuture<Boolean> askForCamera() {
    if (mayUseCamera()) return CompletableFuture.completedFuture(true);
    if (cameraAnswer.isDone()) {
      cameraAnswer = new CompletableFuture<>();
      requestPermissions(new String[] {Manifest.permission.CAMERA}, 0);
    }
    return cameraAnswer;
  }

  @Override
  public void onRequestPermissionsResult(int request, String[] permissions, int[] answers) {
    cameraAnswer.complete(mayUseCamera());
  }

  private boolean mayUseCamera() {
    return checkSelfPermission(Manifest.permission.CAMERA) == PackageManager.PERMISSION_GRANTED;
  }

  private void goBack() {
    if (page.view.canGoBack()) page.view.goBack();
    else finish();
  }

  private void openPage() {
    page =
        new Page(this, Page.ORIGIN, getFilesDir()) {
          @Override
          void onGone() {
            closePage();
            openPage();
          }
        };
    offerModels(page.bridge, page.networks);
    new EarlierHistory(this, page.bridge);
    page.view.setWebChromeClient(new Prompts(this));
    frame.addView(page.view);
    page.load("index.html");
  }

  private void closePage() {
    frame.removeAllViews();
    page.close();
  }

  private void offerModels(Bridge bridge, Networks networks) {
    ModelStore models = new ModelStore(this);
    Documents documents = new Documents(this, bridge);
    bridge.answer("model", values -> models.current());
    bridge.answer(
        "unpack",
        values -> {
          try (InputStream zip = documents.readChosen()) {
            return models.unpack(zip);
          }
        });
    bridge.perform("keep", values -> models.keep(values.getString("folder")));
    bridge.perform(
        "tidy",
        values -> {
          models.removeOthers();
          networks.closeDeleted();
        });
  }
}
