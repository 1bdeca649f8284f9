package org.leafedge.core;

import java.io.File;
import java.util.List;

/**
 * Picture to answer, for one thread at a time. Its buffers grow to the largest picture and the most
 * boxes that it has met. Otherwise {@link #predict(Picture, String)} allocates nothing.
 */
public final class Predictor implements AutoCloseable {
  public final LeafBundle bundle;

  /** Of the variant that runs: "int8", "fp16" or "fp32". */
  public final String precision;

  final Stopwatch watch = new Stopwatch();
  final Network network;
  final BoxDecoder boxDecoder;
  private final ModelSpec model;
  private final Platform platform;
  private final Resizer resizer;
  private final QualityMeter meter;
  private final ClassOutputs classOutputs;
  private final AdaptedHead head; // null unless the bundle is adapted
  private final ClassDecoder classDecoder;
  private final Answer answer;
  private final Tile tile;
  private final Boxes inTile;
  private final Boxes inAllTiles;

  private Predictor(
      LeafBundle bundle, String precision, Engine engine, AdaptedHead head, Platform platform)
      throws BundleException {
    this.bundle = bundle;
    this.precision = precision;
    this.head = head;
    this.platform = platform;
    model = bundle.model;
    network = new Network(engine, bundle.network);
    resizer = Resizer.of(model.preprocessing);
    meter = new QualityMeter(model);
    classOutputs = new ClassOutputs(bundle.network);
    classDecoder = new ClassDecoder(model);
    boxDecoder = new BoxDecoder(model);
    answer = new Answer(model.labels);
    tile = new Tile(model.tile, model.postprocessing);
    inTile = new Boxes(model.labels);
    inAllTiles = new Boxes(model.labels);
  }

  /** Uses the first variant that passes its self-test here. A damaged file is always an error. */
  public static Predictor load(LeafBundle bundle, Platform platform) throws BundleException {
    AdaptedHead head = bundle.adaptation == null ? null : new AdaptedHead(bundle);
    BundleException failure = null;
    for (LeafBundle.Variant variant : bundle.variants) {
      File file = bundle.verifiedFile(variant.file);
      for (SelfTest test : variant.selfTests) {
        if (test.tensors != null) bundle.verifiedFile(test.tensors);
      }
      try {
        return start(bundle, variant, file, head, platform);
      } catch (BundleException error) {
        failure = error;
      }
    }
    throw failure;
  }

  private static Predictor start(
      LeafBundle bundle, LeafBundle.Variant variant, File file, AdaptedHead head, Platform platform)
      throws BundleException {
    Engine engine = platform.open(file);
    try {
      Predictor predictor = new Predictor(bundle, variant.precision, engine, head, platform);
      for (SelfTest test : variant.selfTests) predictor.pass(test);
      return predictor;
    } catch (BundleException | RuntimeException error) {
      engine.close();
      throw error;
    }
  }

  /** Diagnoses a photo's file. {@code crop} is one of the model's, or null if it is not known. */
  public Answer predict(byte[] photo, String crop) throws PhotoException, BundleException {
    watch.start();
    Picture picture = decode(photo);
    watch.lap(Stopwatch.DECODE);
    return answer(picture, model.cropIndex(crop));
  }

  /** Diagnoses a camera frame or a bitmap. */
  public Answer predict(Picture picture, String crop) throws BundleException {
    if (model.tile > 0 && picture.columns() != picture.width()) {
      throw new IllegalArgumentException("a tiled model needs the picture at its full size");
    }
    watch.start();
    return answer(picture, model.cropIndex(crop));
  }

  /** Decodes a photo's file at the scale that this model takes. */
  public Picture decode(byte[] photo) throws PhotoException {
    return platform.decode(photo, model.tile > 0 ? 0 : model.preprocessing.decodedSide);
  }

  /** One diagnosis from copies of a classifier's answers for several leaves of a plant. */
  public Answer combine(List<Answer> leaves, String crop) {
    if (model.isDetector) throw new IllegalStateException("several leaves need a classifier");
    return classDecoder.combine(leaves, model.cropIndex(crop));
  }

  @Override
  public void close() {
    network.engine.close();
  }

  private Answer answer(Picture picture, int crop) throws BundleException {
    resizer.resize(picture, network.pixels);
    Reason retake = meter.reasonToRetake(network.pixels, picture);
    if (model.isDetector) {
      findBoxes(picture, crop, answer.boxes);
      answer.reason = retake == null && isUnfamiliar() ? Reason.UNFAMILIAR : retake;
      if (model.tile > 0 && Math.max(picture.width(), picture.height()) > model.tile) {
        addTiles(picture, crop);
      }
      if (answer.reason == null) withholdUnsureBoxes();
      answer.nameAfterBestBox();
    } else {
      classDecoder.decode(classify(), crop, retake, answer);
    }
    watch.lap(Stopwatch.POSTPROCESS);
    return answer;
  }

  /**
   * Boxes have no status here, so those that are not OK are left out. Unless a sure box of a
   * disease remains, they make the whole answer unsure, and stay as its guess.
   */
  private void withholdUnsureBoxes() {
    Boxes boxes = answer.boxes;
    Reason first = null;
    boolean isSick = false;
    inTile.clear();
    for (int box = 0; box < boxes.size(); box++) {
      int label = boxes.classOf(box);
      Reason doubt = model.rules.doubt(label, boxes.score(box), false, null);
      if (doubt == null) inTile.add(boxes, box, 0, 0);
      else if (first == null && boxes.score(box) >= model.minConfidence) first = doubt;
      isSick |= doubt == null && !model.labels.get(label).endsWith("/healthy");
    }
    if (!isSick) answer.reason = first;
    else if (boxDecoder.minScore == model.minConfidence) boxes.set(inTile); // mAP needs them all
  }

  private ClassOutputs classify() throws BundleException {
    infer();
    classOutputs.set(network.byName);
    if (head == null) return classOutputs;
    ClassOutputs adapted = head.apply(classOutputs, network.output("features"));
    watch.lap(Stopwatch.INFERENCE); // where Python counts the head too
    return adapted;
  }

  /** Of a detector's last input. Not every detector can tell. */
  private boolean isUnfamiliar() {
    float[] cosines = network.output("familiarity");
    if (cosines == null) return false;
    for (float cosine : cosines) if (cosine >= model.minFamiliarity) return false;
    return true;
  }

  /** A box that a tile cuts is dropped: a neighbour or the whole photo has all of it. */
  private void addTiles(Picture picture, int crop) throws BundleException {
    inAllTiles.set(answer.boxes);
    for (int row = 0; row < tile.count(picture.height()); row++) {
      for (int column = 0; column < tile.count(picture.width()); column++) {
        tile.set(picture, column, row);
        resizer.resize(tile, network.pixels);
        findBoxes(tile, crop, inTile);
        for (int box = 0; box < inTile.size(); box++) {
          if (!tile.cuts(inTile, box)) {
            inAllTiles.add(inTile, box, tile.left, tile.top);
          }
        }
      }
    }
    boxDecoder.merge(inAllTiles, answer.boxes);
  }

  private void findBoxes(Picture picture, int crop, Boxes found) throws BundleException {
    infer();
    boxDecoder.decode(network.output("logits"), network.output("boxes"), crop, picture, found);
    watch.lap(Stopwatch.POSTPROCESS);
  }

  private void infer() throws BundleException {
    watch.lap(Stopwatch.PREPROCESS);
    network.run();
    watch.lap(Stopwatch.INFERENCE);
  }

  private void pass(SelfTest test) throws BundleException {
    try {
      resizer.resize(decode(bundle.verifiedBytes(test.image)), network.pixels);
    } catch (PhotoException error) {
      throw new BundleException("Cannot read " + test.image + ": " + error.getMessage(), error);
    }
    network.run();
    byte[] stored = test.tensors == null ? null : bundle.verifiedBytes(test.tensors);
    test.check(network, bundle.network, stored);
  }
}
