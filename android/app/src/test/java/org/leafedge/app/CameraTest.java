package org.leafedge.app;

import static android.hardware.camera2.CameraCharacteristics.LENS_FACING;
import static android.hardware.camera2.CameraCharacteristics.LENS_FACING_BACK;
import static android.hardware.camera2.CameraCharacteristics.SCALER_STREAM_CONFIGURATION_MAP;
import static android.hardware.camera2.CameraCharacteristics.SENSOR_ORIENTATION;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.Manifest;
import android.app.AlertDialog;
import android.content.pm.PackageManager;
import android.graphics.ImageFormat;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraManager;
import android.media.FakeImage;
import android.os.Looper;
import android.provider.Settings;
import android.util.Size;
import android.view.SurfaceView;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Random;
import org.junit.Before;
import org.junit.Test;
import org.leafedge.core.Answer;
import org.leafedge.core.LeafBundle;
import org.leafedge.core.Predictor;
import org.leafedge.core.YuvPicture;
import org.leafedge.testing.Vectors;
import org.robolectric.annotation.Config;
import org.robolectric.shadows.ShadowAlertDialog;
import org.robolectric.shadows.ShadowCameraCharacteristics;
import org.robolectric.shadows.StreamConfigurationMapBuilder;

@Config(sdk = 35) // Robolectric fakes no capture session on Android 8
public class CameraTest extends User {
  private static final String[] CAMERA = {Manifest.permission.CAMERA};

  private final byte[] noise = new byte[64 * 48];

  @Before
  public void addACamera() {
    new Random(1).nextBytes(noise);
    FakeReader.NEWEST.clear();
    StreamConfigurationMapBuilder sizes = StreamConfigurationMapBuilder.newBuilder();
    for (Size size : new Size[] {new Size(1280, 720), new Size(640, 480), new Size(4000, 3000)}) {
      sizes.addOutputSize(size).addOutputSize(ImageFormat.YUV_420_888, size);
      sizes.addOutputSize(0x21, size); // the camera's own name for JPEG
    }
    CameraCharacteristics camera = ShadowCameraCharacteristics.newCameraCharacteristics();
    shadowOf(camera).set(LENS_FACING, LENS_FACING_BACK);
    shadowOf(camera).set(SENSOR_ORIENTATION, 90);
    shadowOf(camera).set(SCALER_STREAM_CONFIGURATION_MAP, sizes.build());
    shadowOf(app.getSystemService(CameraManager.class)).addCamera("0", camera);
    launch();
    importBundle("classifier.zip");
    SurfaceView preview = screen.get().findViewById(R.id.preview);
    shadowOf(preview).getFakeSurfaceHolder().emitSurfaceChanged(0, 640, 480);
  }

  @Test
  public void aRefusalLeavesTheGalleryAndLeadsToTheSettings() {
    assertEquals("Allow camera", read(R.id.primary));
    tap(R.id.primary);
    screen
        .get()
        .onRequestPermissionsResult(0, CAMERA, new int[] {PackageManager.PERMISSION_DENIED});
    shadowOf(app).clearNextStartedActivities();
    ShadowAlertDialog.getLatestAlertDialog().getButton(AlertDialog.BUTTON_POSITIVE).performClick();
    settle();
    String action = shadowOf(app).getNextStartedActivity().getAction();
    assertEquals(Settings.ACTION_APPLICATION_DETAILS_SETTINGS, action);
    assertNull(frames());
    assertTrue(screen.get().findViewById(R.id.gallery).isEnabled());
  }

  @Test
  public void framesAreTurnedUprightSmoothedAndDroppedWhileTheModelIsBusy() throws Exception {
    allow();
    FakeImage first = deliverFrame();
    assertTrue("the second is dropped", deliverFrame().isClosed);
    assertFalse(first.isClosed);
    settle();
    assertTrue(first.isClosed);
    assertEquals("Not sure", read(R.id.headline));
    showFrames(2);
    photograph(screen.get(), "live");
    try (Predictor predictor =
        Predictor.load(LeafBundle.read(Vectors.file("classifier")), platform)) {
      ByteBuffer plane = ByteBuffer.wrap(noise);
      Answer upright =
          predictor.predict(new YuvPicture().set(plane, plane, plane, 64, 48, 64, 32, 1, 90), null);
      assertEquals(new Wording(app).label(upright.label()), read(R.id.headline));
      assertEquals(upright.confidence(), app.session().finding.answer.confidence(), 1e-9);
    }
  }

  @Test
  public void pausingReleasesTheCameraAndForgetsItsAnswer() {
    allow();
    showFrames(3);
    FakeReader before = frames();
    deliverFrame();
    screen.pause();
    assertFalse("the model still has a frame", before.isClosed);
    settle();
    assertTrue(before.isClosed);
    screen.resume();
    settle();
    assertEquals("Point at a leaf", read(R.id.headline));
    assertFalse(frames().isClosed);
  }

  @Test
  public void aCameraThatFallsSilentTakesItsAnswerWithIt() {
    allow();
    showFrames(3);
    shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(6));
    assertEquals("No camera", read(R.id.headline));
    tap(R.id.primary);
    showFrames(1);
    assertEquals("Not sure", read(R.id.headline));
    shadowOf(app.getSystemService(CameraManager.class)).triggerDisconnect();
    settle();
    assertEquals("Try again", read(R.id.primary));
  }

  @Test
  public void aTakenPhotoIsDiagnosedAndFramesDoNotReplaceIt() {
    allow();
    tap(R.id.primary);
    Vectors.Photo photo = Vectors.photos("classifier", "orientation 6").get(0);
    FakeReader.NEWEST
        .get(ImageFormat.JPEG)
        .deliver(new FakeImage(0, 0, Vectors.bytes(photo.photo)));
    showFrames(3);
    Vectors.assertAnswer("", photo.answer, app.session().finding.answer, 1e-6);
  }

  @Test
  public void everyTurnOfTheScreenGivesItsRotation() throws Exception {
    CameraChoice choice = CameraChoice.find(app.getSystemService(CameraManager.class));
    int[] degrees = {90, 0, 270, 180};
    for (int rotation = 0; rotation < 4; rotation++) {
      assertEquals(degrees[rotation], choice.degreesFor(rotation));
    }
    assertEquals(new Size(4000, 3000), choice.photo);
  }

  private void allow() {
    screen.pause();
    shadowOf(app).grantPermissions(CAMERA);
    screen.resume();
    settle();
    assertEquals("Point at a leaf", read(R.id.headline));
  }

  private void showFrames(int count) {
    for (int i = 0; i < count; i++) {
      deliverFrame();
      settle();
    }
  }

  private FakeImage deliverFrame() {
    FakeImage image = new FakeImage(64, 48, noise, noise, noise);
    frames().deliver(image);
    return image;
  }

  private static FakeReader frames() {
    return FakeReader.NEWEST.get(ImageFormat.YUV_420_888);
  }
}
