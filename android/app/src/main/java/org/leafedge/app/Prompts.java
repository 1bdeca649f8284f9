package org.leafedge.app;

import android.app.AlertDialog;
import android.content.ClipData;
import android.content.Intent;
import android.net.Uri;
import android.provider.MediaStore;
import android.webkit.JsPromptResult;
import android.webkit.JsResult;
import android.webkit.PermissionRequest;
import android.webkit.ValueCallback;
import android.webkit.WebChromeClient;
import android.webkit.WebView;
import android.widget.EditText;
import android.widget.Toast;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;

/** What a browser would ask the user for the page: the camera, photos, and its questions. */
final class Prompts extends WebChromeClient {
  private final MainActivity activity;

  Prompts(MainActivity activity) {
    this.activity = activity;
  }

  @Override
  public void onPermissionRequest(PermissionRequest request) {
    activity
        .askForCamera()
        .thenAccept(
            isAllowed -> {
              if (isAllowed) request.grant(new String[] {PermissionRequest.RESOURCE_VIDEO_CAPTURE});
              else request.deny();
            });
  }

  /** The page's next chooser opens only once this one has been answered, if only with null. */
  @Override
  public boolean onShowFileChooser(
      WebView view, ValueCallback<Uri[]> answer, FileChooserParams wanted) {
    CameraFiles.clear(activity);
    boolean isSeveral = wanted.getMode() == FileChooserParams.MODE_OPEN_MULTIPLE;
    (wanted.isCaptureEnabled() ? takePhoto() : pickPhotos(isSeveral))
        .whenCompleteAsync((photos, e) -> answer.onReceiveValue(photos), activity::runOnUiThread);
    return true;
  }

  @Override
  public boolean onJsConfirm(WebView view, String url, String question, JsResult result) {
    dialog(question, result, result::confirm).show();
    return true;
  }

  @Override
  public boolean onJsPrompt(
      WebView view, String url, String question, String suggested, JsPromptResult result) {
    EditText field = new EditText(activity);
    field.setSingleLine();
    field.setText(suggested);
    dialog(question, result, () -> result.confirm(field.getText().toString())).setView(field).show();
    return true;
  }

  /** The WebView's own dialog would be headed by the page's address. */
  private AlertDialog.Builder dialog(String question, JsResult result, Runnable onOk) {
    return new AlertDialog.Builder(activity)
        .setMessage(question)
        .setPositiveButton(android.R.string.ok, (dialog, button) -> onOk.run())
        .setNegativeButton(android.R.string.cancel, (dialog, button) -> result.cancel())
        .setOnCancelListener(dialog -> result.cancel());
  }

  /** An app that declares the camera permission needs it even to start the camera app. */
  private CompletableFuture<Uri[]> takePhoto() {
    return activity
        .askForCamera()
        .thenCompose(
            isAllowed -> {
              if (isAllowed) return startCameraApp();
              Toast.makeText(activity, R.string.camera_refused, Toast.LENGTH_LONG).show();
              return CompletableFuture.completedFuture(null);
            });
  }

  private CompletableFuture<Uri[]> startCameraApp() {
    Uri photo = CameraFiles.next(activity);
    Intent intent = new Intent(MediaStore.ACTION_IMAGE_CAPTURE);
    intent.putExtra(MediaStore.EXTRA_OUTPUT, photo);
    intent.setClipData(ClipData.newRawUri("", photo)); // which the flags apply to
    intent.addFlags(Intent.FLAG_GRANT_READ_URI_PERMISSION | Intent.FLAG_GRANT_WRITE_URI_PERMISSION);
    return activity.ask(intent).thenApply(result -> result == null ? null : new Uri[] {photo});
  }

  private CompletableFuture<Uri[]> pickPhotos(boolean isSeveral) {
    Intent intent = Documents.picker(Intent.ACTION_GET_CONTENT, "image/*");
    intent.putExtra(Intent.EXTRA_ALLOW_MULTIPLE, isSeveral);
    return activity.ask(intent).thenApplyAsync(result -> result == null ? null : readable(result));
  }

  private Uri[] readable(Intent result) {
    return Arrays.stream(photosIn(result)).map(p -> Heic.asJpeg(activity, p)).toArray(Uri[]::new);
  }

  /** FileChooserParams.parseResult would find only one. */
  private static Uri[] photosIn(Intent result) {
    ClipData several = result.getClipData();
    if (several == null) return result.getData() == null ? new Uri[0] : new Uri[] {result.getData()};
    Uri[] photos = new Uri[several.getItemCount()];
    for (int i = 0; i < photos.length; i++) photos[i] = several.getItemAt(i).getUri();
    return photos;
  }
}
