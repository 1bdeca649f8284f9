package org.leafedge.app;

import android.Manifest;
import android.app.Activity;
import android.content.pm.PackageManager;
import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraManager;
import android.util.Size;
import android.view.Display;
import android.view.SurfaceHolder;

/** Keeps the camera open exactly while the screen is in front, allowed to use it and ready. */
final class Viewfinder implements SurfaceHolder.Callback {
  enum State {
    WORKING,
    NOT_ALLOWED,
    MISSING,
    LOST
  }

  State state = State.WORKING;
  private final Activity activity;
  private final SurfaceHolder surface;
  private final Session session;
  private final CameraManager manager;
  private CameraChoice choice;
  private CameraFeed feed;
  private boolean isInFront;
  private boolean isSurfaceReady;

  Viewfinder(Activity activity, SurfaceHolder surface, Session session) {
    this.activity = activity;
    this.surface = surface;
    this.session = session;
    manager = activity.getSystemService(CameraManager.class);
    surface.addCallback(this);
  }

  /** Also tries again after a failure. */
  void resume() {
    isInFront = true;
    state = choose();
    open();
    session.forgetFrames();
  }

  void pause() {
    isInFront = false;
    close();
  }

  void takePhoto() {
    if (feed != null) feed.takePhoto();
  }

  /** The preview's size as it stands on the screen, or null without a camera. */
  Size uprightSize() {
    if (choice == null) return null;
    boolean isTurned = choice.degreesFor(display().getRotation()) % 180 != 0;
    return isTurned
        ? new Size(choice.preview.getHeight(), choice.preview.getWidth())
        : choice.preview;
  }

  @Override
  public void surfaceCreated(SurfaceHolder holder) {}

  @Override
  public void surfaceChanged(SurfaceHolder holder, int format, int width, int height) {
    isSurfaceReady = choice != null && choice.preview.equals(new Size(width, height));
    open();
  }

  @Override
  public void surfaceDestroyed(SurfaceHolder holder) {
    isSurfaceReady = false;
    close();
  }

  private State choose() {
    try {
      if (choice == null) choice = CameraChoice.find(manager);
    } catch (CameraAccessException | RuntimeException error) {
      return State.LOST;
    }
    if (choice == null) return State.MISSING;
    surface.setFixedSize(choice.preview.getWidth(), choice.preview.getHeight());
    int permission = activity.checkSelfPermission(Manifest.permission.CAMERA);
    return permission == PackageManager.PERMISSION_GRANTED ? State.WORKING : State.NOT_ALLOWED;
  }

  private void open() {
    if (feed != null || !isInFront || !isSurfaceReady || state != State.WORKING) return;
    feed = new CameraFeed(choice, surface.getSurface(), display(), session, this::lose);
    feed.open(manager);
  }

  private void lose() {
    state = State.LOST;
    close();
  }

  private void close() {
    if (feed != null) feed.close();
    feed = null;
    session.forgetFrames();
  }

  @SuppressWarnings("deprecation") // its successor needs Android 11
  private Display display() {
    return activity.getWindowManager().getDefaultDisplay();
  }
}
