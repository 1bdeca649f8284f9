package org.leafedge.core;

/** Measures of luma on the 0 to 255 scale. Python's is imaging/quality.py. */
final class Quality {
  double brightness; // mean plus two deviations, so a lit leaf on black is not dark
  double contrast; // standard deviation
  double sharpness; // RMS of the 4-neighbour Laplacian, over the contrast

  Quality(double brightness, double contrast, double sharpness) {
    this.brightness = brightness;
    this.contrast = contrast;
    this.sharpness = sharpness;
  }
}
