package org.leafedge.app;

import android.graphics.ImageFormat;
import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraManager;
import android.hardware.camera2.params.StreamConfigurationMap;
import android.util.Size;
import android.view.SurfaceHolder;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;

/** A back camera, with three streams of one shape in sizes that every Camera2 device can join. */
final class CameraChoice {
  private static final double SENSOR_ASPECT = 4.0 / 3;

  final String id;
  final Size preview;
  final Size frames;
  final Size photo;
  private final int sensorDegrees;

  private CameraChoice(String id, CameraCharacteristics camera) {
    this.id = id;
    sensorDegrees = camera.get(CameraCharacteristics.SENSOR_ORIENTATION);
    StreamConfigurationMap sizes =
        camera.get(CameraCharacteristics.SCALER_STREAM_CONFIGURATION_MAP);
    preview = nearest(sizes.getOutputSizes(SurfaceHolder.class), SENSOR_ASPECT, 960 * 720);
    frames = nearest(sizes.getOutputSizes(ImageFormat.YUV_420_888), aspectOf(preview), 640 * 480);
    photo = nearest(sizes.getOutputSizes(ImageFormat.JPEG), aspectOf(preview), 3264 * 2448);
  }

  /** Null if the device has no back camera. */
  static CameraChoice find(CameraManager manager) throws CameraAccessException {
    for (String id : manager.getCameraIdList()) {
      CameraCharacteristics camera = manager.getCameraCharacteristics(id);
      Integer facing = camera.get(CameraCharacteristics.LENS_FACING);
      if (facing != null && facing == CameraCharacteristics.LENS_FACING_BACK) {
        return new CameraChoice(id, camera);
      }
    }
    return null;
  }

  /** The clockwise turn that makes a frame upright, for one of Surface's ROTATION values. */
  int degreesFor(int displayRotation) {
    return (sensorDegrees - 90 * displayRotation + 360) % 360;
  }

  /** The shape comes first: boxes found in one stream are drawn over another. */
  private static Size nearest(Size[] sizes, double aspect, double pixels) {
    return Collections.min(
        Arrays.asList(sizes),
        Comparator.<Size>comparingLong(size -> Math.round(20 * Math.abs(aspectOf(size) - aspect)))
            .thenComparingDouble(size -> Math.abs(size.getWidth() * size.getHeight() - pixels)));
  }

  private static double aspectOf(Size size) {
    return (double) size.getWidth() / size.getHeight();
  }
}
