package org.leafedge.core;

/** Writes a picture into the model's input: uint8 RGB, row by row. */
interface Resizer {
  void resize(Picture picture, byte[] pixels);

  static Resizer of(Preprocessing shape) {
    boolean isCrop =
        shape.mode == Preprocessing.Mode.CENTER_CROP
            || shape.mode == Preprocessing.Mode.STRETCH_CROP;
    return isCrop ? new CenterCrop(shape) : new PlainBilinear(shape);
  }
}
