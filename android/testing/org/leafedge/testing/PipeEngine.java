package org.leafedge.testing;

import com.google.gson.Gson;
import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import org.leafedge.core.BundleException;
import org.leafedge.core.Engine;

/** The real model in the real LiteRT, by way of litert_pipe.py. */
public class PipeEngine implements Engine {
  private static final class Shapes {
    int[] input;
    Map<String, int[]> outputs;
  }

  private final Process process;
  private final DataInputStream replies;
  private final Shapes shapes;
  private final Map<String, float[]> outputs = new LinkedHashMap<>();

  public PipeEngine(File model) throws BundleException {
    try {
      String python = Vectors.setting("leafedge.python");
      process =
          new ProcessBuilder(python, Vectors.setting("leafedge.pipe"), model.getPath()).start();
      replies = new DataInputStream(process.getInputStream());
      StringBuilder line = new StringBuilder();
      for (byte next; (next = replies.readByte()) != '\n'; ) line.append((char) next);
      shapes = new Gson().fromJson(line.toString(), Shapes.class);
    } catch (IOException error) {
      throw new BundleException("LiteRT cannot start the model", error);
    }
    shapes.outputs.forEach(
        (name, shape) ->
            outputs.put(name, new float[Arrays.stream(shape).reduce(1, (a, b) -> a * b)]));
  }

  @Override
  public int[] inputShape() {
    return shapes.input;
  }

  @Override
  public int[] outputShape(String name) {
    return shapes.outputs.get(name);
  }

  @Override
  public void run(byte[] pixels) throws BundleException {
    try {
      process.getOutputStream().write(pixels);
      process.getOutputStream().flush();
      for (float[] values : outputs.values()) {
        for (int i = 0; i < values.length; i++) values[i] = replies.readFloat();
      }
    } catch (IOException error) {
      throw new BundleException("LiteRT cannot run the model", error);
    }
  }

  @Override
  public void read(String name, float[] values) {
    System.arraycopy(outputs.get(name), 0, values, 0, values.length);
  }

  @Override
  public Map<String, String> info() {
    Map<String, String> info = new LinkedHashMap<>();
    info.put("runtime", "LiteRT");
    info.put("version", "through a pipe");
    info.put("device", "CPU");
    return info;
  }

  @Override
  public void close() {
    process.destroy();
  }
}
