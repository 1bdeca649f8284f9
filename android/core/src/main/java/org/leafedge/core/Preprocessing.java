package org.leafedge.core;

/** The geometry from a picture to the model's input. Python's is imaging/preprocess.py. */
public final class Preprocessing {
  enum Mode {
    CENTER_CROP,
    STRETCH_CROP,
    LETTERBOX,
    STRETCH
  }

  final int width;
  final int height;
  final int shortSide;
  final int decodedSide; // a JPEG is never decoded smaller
  final int fill;
  final Mode mode;
  final boolean isBicubic;
  final boolean floorsOffset;

  Preprocessing(Json json) throws BundleException {
    width = json.integer("width");
    height = json.integer("height");
    shortSide = json.integer("short_side");
    int minDecodedSide = json.has("min_decoded_side") ? json.integer("min_decoded_side") : 0;
    decodedSide = Math.max(shortSide, minDecodedSide);
    fill = json.has("fill") ? json.integer("fill") : 114;
    isBicubic = json.text("filter").equals("bicubic");
    floorsOffset = json.text("rounding").endsWith("floor_offset");
    String antialias = json.flag("antialias") ? "antialias" : "no antialias";
    mode =
        modeOf(
            String.join(
                " ", json.text("mode"), antialias, json.text("filter"), json.text("rounding")));
    if (Math.min(width, height) < 3 || shortSide < Math.max(width, height)) {
      throw new IllegalArgumentException("its input size is impossible");
    }
  }

  /** The share of a picture's width that the model sees. It lies in the middle. */
  public double seenWidth(int pictureWidth, int pictureHeight) {
    return (double) width / scaledWidth(pictureWidth, pictureHeight);
  }

  public double seenHeight(int pictureWidth, int pictureHeight) {
    return (double) height / scaledHeight(pictureWidth, pictureHeight);
  }

  // The picture's size before its centre is cut out.

  int scaledWidth(int pictureWidth, int pictureHeight) {
    return scaledSide(pictureWidth, pictureHeight, width);
  }

  int scaledHeight(int pictureWidth, int pictureHeight) {
    return scaledSide(pictureHeight, pictureWidth, height);
  }

  private int scaledSide(int side, int otherSide, int kept) {
    if (mode == Mode.STRETCH_CROP) return shortSide * kept / Math.max(width, height);
    if (mode != Mode.CENTER_CROP) return kept;
    return (int) ((long) shortSide * side / Math.min(side, otherSide));
  }

  // The part of the input that is not fill.

  int placedLeft(Picture picture) {
    return (width - placedWidth(picture)) / 2;
  }

  int placedTop(Picture picture) {
    return (height - placedHeight(picture)) / 2;
  }

  int placedWidth(Picture picture) {
    return mode == Mode.LETTERBOX ? fitted(picture.width(), picture) : width;
  }

  int placedHeight(Picture picture) {
    return mode == Mode.LETTERBOX ? fitted(picture.height(), picture) : height;
  }

  private int fitted(int side, Picture picture) {
    double scale = Math.min((double) width / picture.width(), (double) height / picture.height());
    return Math.max(1, (int) Math.rint(side * scale));
  }

  /** Any other way to resize is refused, never approximated. */
  private static Mode modeOf(String description) throws BundleException {
    switch (description) {
      case "center_crop antialias bilinear floor_size_half_even_offset":
      case "center_crop antialias bicubic floor_size_half_even_offset":
      case "center_crop antialias bilinear floor_size_floor_offset":
      case "center_crop antialias bicubic floor_size_floor_offset":
        return Mode.CENTER_CROP;
      case "stretch_crop antialias bilinear floor_size_half_even_offset":
      case "stretch_crop antialias bicubic floor_size_half_even_offset":
      case "stretch_crop antialias bilinear floor_size_floor_offset":
      case "stretch_crop antialias bicubic floor_size_floor_offset":
        return Mode.STRETCH_CROP;
      case "letterbox no antialias bilinear half_even_size_floor_offset":
        return Mode.LETTERBOX;
      case "stretch no antialias bilinear half_even_size_floor_offset":
        return Mode.STRETCH;
      default:
        throw LeafBundle.tooNew("the preprocessing " + description);
    }
  }
}
