package org.leafedge.app;

import android.graphics.ImageFormat;
import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraCaptureSession;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CameraManager;
import android.hardware.camera2.CaptureFailure;
import android.hardware.camera2.CaptureRequest;
import android.media.Image;
import android.media.ImageReader;
import android.os.Handler;
import android.os.Looper;
import android.os.SystemClock;
import android.util.Log;
import android.util.Size;
import android.view.Display;
import android.view.Surface;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.leafedge.core.YuvPicture;

/** One use of the camera, from opening to closing. It belongs to the main thread. */
final class CameraFeed extends CameraDevice.StateCallback {
  private static final long SILENCE_MS = 5000; // without a frame, after which the camera is lost

  private final CameraChoice choice;
  private final Surface preview;
  private final Display display;
  private final Session session;
  private final Runnable onLost;
  private final Runnable lose = this::lose;
  private final Handler main = new Handler(Looper.getMainLooper());
  private final YuvPicture frame = new YuvPicture();
  private final ImageReader frames;
  private final ImageReader photos;
  private CameraDevice device;
  private CameraCaptureSession streams;
  private boolean isLooking;
  private boolean isTakingPhoto;
  private boolean isClosed;

  CameraFeed(
      CameraChoice choice, Surface preview, Display display, Session session, Runnable onLost) {
    this.choice = choice;
    this.preview = preview;
    this.display = display;
    this.session = session;
    this.onLost = onLost;
    // One image is with the model, and finding the newest of the rest takes two.
    frames = reader(choice.frames, ImageFormat.YUV_420_888, 3, reader -> onFrame());
    photos = reader(choice.photo, ImageFormat.JPEG, 2, reader -> onPhoto());
  }

  void open(CameraManager manager) {
    main.postDelayed(lose, 2 * SILENCE_MS);
    attempt(() -> manager.openCamera(choice.id, this, main));
  }

  void takePhoto() {
    if (streams == null || isTakingPhoto) return;
    isTakingPhoto = true;
    CameraCaptureSession.CaptureCallback onFailure =
        new CameraCaptureSession.CaptureCallback() {
          @Override
          public void onCaptureFailed(
              CameraCaptureSession in, CaptureRequest of, CaptureFailure why) {
            lose();
          }
        };
    attempt(
        () -> {
          CaptureRequest.Builder still = request(CameraDevice.TEMPLATE_STILL_CAPTURE, photos);
          still.set(CaptureRequest.JPEG_ORIENTATION, choice.degreesFor(display.getRotation()));
          streams.capture(still.build(), onFailure, main);
        });
  }

  void close() {
    isClosed = true;
    main.removeCallbacks(lose);
    if (device != null) device.close();
    photos.close();
    // The model may be reading a frame, whose memory goes with its reader.
    session.worker.post(() -> main.post(frames::close));
  }

  @Override
  @SuppressWarnings("deprecation") // its successor needs Android 9
  public void onOpened(CameraDevice opened) {
    device = opened;
    if (isClosed) device.close();
    CameraCaptureSession.StateCallback onReady =
        new CameraCaptureSession.StateCallback() {
          @Override
          public void onConfigured(CameraCaptureSession configured) {
            streams = configured;
            attempt(
                () ->
                    streams.setRepeatingRequest(
                        request(CameraDevice.TEMPLATE_PREVIEW, frames).build(), null, main));
          }

          @Override
          public void onConfigureFailed(CameraCaptureSession failed) {
            lose();
          }
        };
    attempt(
        () ->
            device.createCaptureSession(
                Arrays.asList(preview, frames.getSurface(), photos.getSurface()), onReady, main));
  }

  @Override
  public void onDisconnected(CameraDevice lost) {
    lost.close();
    lose();
  }

  @Override
  public void onError(CameraDevice lost, int error) {
    onDisconnected(lost);
  }

  /** Frames that come while the model is busy are dropped at once, or the preview would stall. */
  private void onFrame() {
    Image image = frames.acquireLatestImage();
    if (image == null) return;
    main.removeCallbacks(lose);
    main.postDelayed(lose, SILENCE_MS);
    if (isLooking || !session.wantsFrames()) {
      image.close();
      return;
    }
    Image.Plane[] planes = image.getPlanes();
    frame.set(
        planes[0].getBuffer(),
        planes[1].getBuffer(),
        planes[2].getBuffer(),
        image.getWidth(),
        image.getHeight(),
        planes[0].getRowStride(),
        planes[1].getRowStride(),
        planes[1].getPixelStride(),
        choice.degreesFor(display.getRotation()));
    isLooking = true;
    Runnable release =
        () -> {
          image.close();
          isLooking = false;
        };
    session.look(frame, SystemClock.elapsedRealtime() / 1000.0, () -> main.post(release));
  }

  private void onPhoto() {
    try (Image image = photos.acquireLatestImage()) {
      if (image == null) return;
      isTakingPhoto = false;
      ByteBuffer buffer = image.getPlanes()[0].getBuffer();
      byte[] jpeg = new byte[buffer.remaining()];
      buffer.get(jpeg);
      session.diagnose(() -> jpeg);
    }
  }

  /** The templates focus and expose continuously, where the camera can. */
  private CaptureRequest.Builder request(int template, ImageReader reader)
      throws CameraAccessException {
    CaptureRequest.Builder request = device.createCaptureRequest(template);
    request.addTarget(preview);
    request.addTarget(reader.getSurface());
    return request;
  }

  private ImageReader reader(
      Size size, int format, int images, ImageReader.OnImageAvailableListener listener) {
    ImageReader reader = ImageReader.newInstance(size.getWidth(), size.getHeight(), format, images);
    reader.setOnImageAvailableListener(
        ready -> attempt(() -> listener.onImageAvailable(ready)), main);
    return reader;
  }

  private interface CameraCall {
    void run() throws CameraAccessException;
  }

  /** Camera2 reports a camera that was taken away with several unchecked exceptions. */
  private void attempt(CameraCall call) {
    try {
      if (!isClosed) call.run();
    } catch (CameraAccessException | RuntimeException error) {
      Log.w("leafedge", "The camera failed", error);
      lose();
    }
  }

  private void lose() {
    if (!isClosed) onLost.run();
  }
}
