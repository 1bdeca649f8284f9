package org.tensorflow.lite;

import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** Stands in for LiteRT's class. The real model runs in real LiteRT, by way of litert_pipe.py. */
public final class Interpreter {
  public static final class Options {
    public Options setNumThreads(int threads) {
      return this;
    }

    public Options setUseXNNPACK(boolean isUsed) {
      return this;
    }
  }

  private final Process process;
  private final DataInputStream replies;
  private final JSONObject shapes;

  public Interpreter(File model, Options options) {
    try {
      String python = System.getProperty("leafedge.python");
      process =
          new ProcessBuilder(python, System.getProperty("leafedge.pipe"), model.getPath()).start();
      replies = new DataInputStream(process.getInputStream());
      StringBuilder line = new StringBuilder();
      for (byte next; (next = replies.readByte()) != '\n'; ) line.append((char) next);
      shapes = new JSONObject(line.toString());
    } catch (IOException | JSONException error) {
      throw new IllegalArgumentException("not a valid TensorFlow Lite model", error);
    }
  }

  public String[] getSignatureKeys() {
    return new String[] {"serving_default"};
  }

  public String[] getSignatureInputs(String signature) {
    return new String[] {"image"};
  }

  public String[] getSignatureOutputs(String signature) {
    List<String> names = new ArrayList<>();
    shapes.optJSONObject("outputs").keys().forEachRemaining(names::add);
    return names.toArray(new String[0]);
  }

  public Tensor getInputTensorFromSignature(String name, String signature) {
    return tensor(shapes.optJSONArray("input"), DataType.UINT8);
  }

  public Tensor getOutputTensorFromSignature(String name, String signature) {
    return tensor(shapes.optJSONObject("outputs").optJSONArray(name), DataType.FLOAT32);
  }

  /** As LiteRT does, it fills each output from its position, and leaves that at the end. */
  public void runSignature(Map<String, Object> inputs, Map<String, Object> outputs, String key) {
    ByteBuffer image = ((ByteBuffer) inputs.get("image"));
    if (!image.isDirect() || image.order() != ByteOrder.nativeOrder()) {
      throw new IllegalArgumentException("the input would be copied");
    }
    try {
      byte[] pixels = new byte[image.capacity()];
      image.duplicate().get(pixels);
      process.getOutputStream().write(pixels);
      process.getOutputStream().flush();
      for (String name : getSignatureOutputs(key)) {
        byte[] floats = new byte[getOutputTensorFromSignature(name, key).numBytes()];
        replies.readFully(floats);
        ((ByteBuffer) outputs.get(name)).put(floats);
      }
    } catch (IOException error) {
      throw new IllegalStateException(error);
    }
  }

  public void close() {
    process.destroy();
  }

  private static Tensor tensor(JSONArray sides, DataType type) {
    int[] shape = new int[sides.length()];
    Arrays.setAll(shape, sides::optInt);
    int bytes = Arrays.stream(shape).reduce(type.byteSize(), (a, b) -> a * b);
    return (Tensor)
        Proxy.newProxyInstance(
            Tensor.class.getClassLoader(),
            new Class<?>[] {Tensor.class},
            (tensor, method, arguments) -> {
              if (method.getName().equals("shape")) return shape;
              return method.getName().equals("numBytes") ? bytes : type;
            });
  }
}
