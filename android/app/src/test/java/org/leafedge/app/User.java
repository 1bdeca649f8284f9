package org.leafedge.app;

import static org.robolectric.Shadows.shadowOf;

import android.app.Activity;
import android.content.Intent;
import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.net.Uri;
import android.os.Build;
import android.os.Looper;
import android.view.View;
import android.widget.TextView;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import org.junit.After;
import org.leafedge.testing.Vectors;
import org.robolectric.Robolectric;
import org.robolectric.android.controller.ActivityController;
import org.robolectric.shadows.ShadowActivity;
import org.robolectric.shadows.ShadowAlertDialog;
import org.robolectric.util.ReflectionHelpers;

/** What a person does with the main screen, and sees on it. */
public abstract class User extends OnAndroid {
  ActivityController<MainActivity> screen;

  @After
  public void stopTheWorker() {
    app.session().worker.getLooper().quit();
  }

  void launch() {
    if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.TIRAMISU) {
      ReflectionHelpers.callInstanceMethod( // as Android 16 does unasked
          app.getApplicationInfo(),
          "setEnableOnBackInvokedCallback",
          ReflectionHelpers.ClassParameter.from(boolean.class, true));
    }
    screen = Robolectric.buildActivity(MainActivity.class).setup();
    settle();
  }

  void importBundle(String file) {
    shadowOf(screen.get()).clickMenuItem(R.id.import_bundle);
    pick(file);
  }

  void diagnose(Vectors.Photo photo) {
    tap(R.id.gallery);
    pick(photo.photo);
  }

  /** The picker covers the app, and its result comes before the app resumes. */
  void pick(String file) {
    ShadowActivity activity = shadowOf(screen.get());
    Intent asked = activity.getNextStartedActivityForResult().intent;
    screen.pause();
    Intent picked = new Intent().setData(Uri.fromFile(Vectors.file(file)));
    activity.receiveResult(asked, Activity.RESULT_OK, picked);
    screen.resume();
    settle();
  }

  void tap(int button) {
    View view = screen.get().findViewById(button);
    if (!view.isShown() || !view.isEnabled()) throw new AssertionError("it cannot be tapped");
    view.performClick();
    settle();
  }

  /** Where callbacks are enabled, only the topmost one hears of it. */
  void goBack() {
    if (Build.VERSION.SDK_INT < Build.VERSION_CODES.TIRAMISU) {
      screen.get().onBackPressed();
    } else {
      Object dispatcher = screen.get().getWindow().getDecorView().findOnBackInvokedDispatcher();
      Object callback = ReflectionHelpers.callInstanceMethod(dispatcher, "getTopCallback");
      ReflectionHelpers.callInstanceMethod(callback, "onBackInvoked");
    }
    settle();
  }

  void chooseCrop(int position) {
    tap(R.id.crop);
    shadowOf(ShadowAlertDialog.getLatestAlertDialog()).clickOnItem(position);
    settle();
  }

  String read(int id) {
    return screen.get().<TextView>findViewById(id).getText().toString();
  }

  void settle() {
    for (int i = 0; i < 2; i++) {
      shadowOf(Looper.getMainLooper()).idle();
      shadowOf(app.session().worker.getLooper()).idle();
    }
    shadowOf(Looper.getMainLooper()).idle();
  }

  /** Draws the window, and leaves a picture of it for a person to look at. */
  Bitmap photograph(Activity activity, String name) throws IOException {
    View window = activity.getWindow().getDecorView();
    Bitmap bitmap =
        Bitmap.createBitmap(window.getWidth(), window.getHeight(), Bitmap.Config.ARGB_8888);
    window.draw(new Canvas(bitmap));
    File file =
        new File(Vectors.setting("leafedge.screens"), name + "-" + Build.VERSION.SDK_INT + ".png");
    Files.createDirectories(file.getParentFile().toPath());
    try (OutputStream stream = Files.newOutputStream(file.toPath())) {
      bitmap.compress(Bitmap.CompressFormat.PNG, 100, stream);
    }
    return bitmap;
  }
}
