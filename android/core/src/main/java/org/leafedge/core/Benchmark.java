package org.leafedge.core;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * The device's half of {@code leafedge bench --device adb}: it times a bundle, and then answers
 * test photos. Python's bench/adb_job.py writes the job and reads the messages.
 */
public final class Benchmark {
  private static final int PROTOCOL = 2;
  private static final int BOXES_A_MESSAGE = 500; // Android carries at most 1 MB between processes

  /** The device that is measured. */
  public interface Device {
    /** At least "name". */
    Map<String, String> describe();

    /** Null where the system does not tell. */
    Boolean isThrottled();

    /** Carries one line of JSON to the host. */
    void send(String message);
  }

  private final ZipFile zip;
  private final Json job;
  private final Predictor predictor;
  private final Device device;

  private Benchmark(ZipFile zip, Json job, Predictor predictor, Device device) {
    this.zip = zip;
    this.job = job;
    this.predictor = predictor;
    this.device = device;
  }

  /** {@code scratch} is a folder of the benchmark's own, which it replaces and then removes. */
  public static void run(File jobFile, File scratch, Platform platform, Device device)
      throws IOException, BundleException, PhotoException {
    BundleZip.delete(scratch);
    try (ZipFile zip = new ZipFile(jobFile);
        InputStream stream = Files.newInputStream(jobFile.toPath())) {
      Json job = Json.parse(read(zip, "job.json"));
      if (job.integer("protocol") != PROTOCOL) {
        throw new BundleException("The app and leafedge are of different releases. Update both.");
      }
      LeafBundle bundle = BundleZip.unpack(stream, scratch);
      // No other variant may stand in for the one whose name the figures will carry.
      bundle.variants.removeIf(variant -> !variant.file.equals(job.text("model")));
      try (Predictor predictor = Predictor.load(bundle, platform)) {
        Benchmark benchmark = new Benchmark(zip, job, predictor, device);
        benchmark.time(); // first, because scoring heats the device
        benchmark.score();
      }
    } finally {
      BundleZip.delete(scratch);
    }
  }

  /** One query at a time, after warm-up. A file is read before its clock starts. */
  private void time() throws IOException, BundleException, PhotoException {
    List<String> photos = new ArrayList<>();
    JsonArray pixels = new JsonArray();
    for (String photo : job.texts("timed")) {
      try {
        Picture picture = predictor.decode(read(zip, photo));
        pixels.add((long) picture.width() * picture.height());
        photos.add(photo);
      } catch (PhotoException unreadable) {
        // Scoring reports it.
      }
    }
    if (photos.isEmpty()) throw new PhotoException("None of the photos to time can be read.");
    JsonObject samples = new JsonObject();
    for (String stage : Stopwatch.STAGES) samples.add(stage, new JsonArray());
    int warmUp = job.integer("warm_up");
    for (int i = 0; i < warmUp; i++)
      predictor.predict(read(zip, photos.get(i % photos.size())), null);
    Boolean wasThrottled = device.isThrottled();
    long end = System.nanoTime() + (long) (1e9 * job.number("most_seconds"));
    for (int i = 0; i < job.integer("most_queries"); i++) {
      if (i >= job.integer("fewest_queries") && System.nanoTime() - end > 0) break;
      predictor.predict(read(zip, photos.get((warmUp + i) % photos.size())), null);
      for (int stage = 0; stage < Stopwatch.STAGES.length; stage++) {
        samples.getAsJsonArray(Stopwatch.STAGES[stage]).add(predictor.watch.nanoseconds[stage]);
      }
    }
    JsonObject message = message("timed");
    message.add("device", toJson(device.describe()));
    message.add("engine", toJson(predictor.network.engine.info()));
    message.add("nanoseconds", samples);
    message.add("pixels", pixels);
    message.addProperty(
        "throttled", Boolean.TRUE.equals(wasThrottled) ? wasThrottled : device.isThrottled());
    device.send(message.toString());
  }

  private void score() throws IOException, BundleException {
    predictor.boxDecoder.minScore = job.number("scoring_floor");
    for (String photo : job.texts("scored")) {
      JsonObject message = message("answer");
      message.addProperty("photo", photo);
      try {
        byte[] bytes = read(zip, photo);
        if (predictor.bundle.model.decoder == ModelSpec.Decoder.YOLO_NMS) predict(bytes, true);
        Answer answer = predict(bytes, false);
        message.addProperty("status", answer.status().name().toLowerCase(Locale.ROOT));
        message.addProperty("label", answer.label());
        message.addProperty("confidence", answer.confidence);
      } catch (PhotoException error) {
        message.addProperty("status", "error");
        message.addProperty("error", error.getMessage());
      }
      device.send(message.toString());
    }
  }

  /** Sends the boxes, which go ahead of their photo's answer. mAP counts those of every label. */
  private Answer predict(byte[] photo, boolean everyLabel)
      throws IOException, BundleException, PhotoException {
    predictor.boxDecoder.everyLabel = everyLabel;
    Answer answer = predictor.predict(photo, null);
    sendBoxes(answer.boxes, everyLabel);
    return answer;
  }

  private void sendBoxes(Boxes boxes, boolean everyLabel) {
    for (int first = 0; first < boxes.size(); first += BOXES_A_MESSAGE) {
      JsonArray rows = new JsonArray();
      for (int box = first; box < Math.min(first + BOXES_A_MESSAGE, boxes.size()); box++) {
        JsonArray row = new JsonArray();
        row.add(boxes.label(box));
        row.add(boxes.score(box));
        row.add(boxes.left(box));
        row.add(boxes.top(box));
        row.add(boxes.right(box));
        row.add(boxes.bottom(box));
        rows.add(row);
      }
      JsonObject message = message("boxes");
      message.add("rows", rows);
      message.addProperty("multi_label", everyLabel);
      device.send(message.toString());
    }
  }

  private static JsonObject message(String type) {
    JsonObject message = new JsonObject();
    message.addProperty("type", type);
    return message;
  }

  private static JsonObject toJson(Map<String, String> texts) {
    JsonObject json = new JsonObject();
    texts.forEach(json::addProperty);
    return json;
  }

  private static byte[] read(ZipFile zip, String name) throws IOException {
    ZipEntry entry = zip.getEntry(name);
    if (entry == null) throw new IOException("The job lacks " + name + ".");
    byte[] bytes = new byte[Math.toIntExact(entry.getSize())];
    try (DataInputStream stream = new DataInputStream(zip.getInputStream(entry))) {
      stream.readFully(bytes);
    }
    return bytes;
  }
}
