package org.leafedge.app;

import java.io.File;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import org.leafedge.core.BundleException;
import org.leafedge.core.Engine;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.Tensor;
import org.tensorflow.lite.TensorFlowLite;

/** LiteRT on the CPU, with XNNPACK. Outputs are found by name, as converters reorder them. */
final class LiteRtEngine implements Engine {
  private static final int MOST_THREADS = 4; // more would wait for a phone's little cores

  private final int threads = Math.min(MOST_THREADS, Runtime.getRuntime().availableProcessors());
  private final Map<String, Object> inputs = new HashMap<>();
  private final Map<String, Object> outputs = new HashMap<>();
  private final Map<String, FloatBuffer> values = new HashMap<>();
  private Interpreter interpreter;
  private String signature;
  private int[] inputShape;
  private ByteBuffer input;

  LiteRtEngine(File model) throws BundleException {
    try {
      Interpreter.Options options = new Interpreter.Options();
      options.setNumThreads(threads);
      options.setUseXNNPACK(true);
      interpreter = new Interpreter(model, options);
      bind();
    } catch (RuntimeException | LinkageError | OutOfMemoryError error) {
      if (interpreter != null) interpreter.close();
      throw new BundleException("LiteRT cannot start the model: " + error.getMessage(), error);
    }
  }

  @Override
  public int[] inputShape() {
    return inputShape.clone();
  }

  @Override
  public int[] outputShape(String name) {
    if (!outputs.containsKey(name)) return null;
    return interpreter.getOutputTensorFromSignature(name, signature).shape();
  }

  @Override
  public void run(byte[] pixels) throws BundleException {
    input.clear();
    input.put(pixels).rewind();
    for (Object output : outputs.values()) ((ByteBuffer) output).clear();
    try {
      interpreter.runSignature(inputs, outputs, signature);
    } catch (RuntimeException error) {
      throw new BundleException("LiteRT cannot run the model: " + error.getMessage(), error);
    }
  }

  @Override
  public void read(String name, float[] into) {
    FloatBuffer output = values.get(name);
    output.rewind();
    output.get(into);
  }

  @Override
  public Map<String, String> info() {
    Map<String, String> info = new LinkedHashMap<>();
    info.put("runtime", "LiteRT");
    info.put("version", TensorFlowLite.runtimeVersion());
    info.put("device", "CPU");
    info.put("compute", "f32");
    info.put("threads", Integer.toString(threads));
    return info;
  }

  @Override
  public void close() {
    interpreter.close();
  }

  private void bind() {
    signature = interpreter.getSignatureKeys()[0];
    String image = interpreter.getSignatureInputs(signature)[0];
    Tensor tensor = interpreter.getInputTensorFromSignature(image, signature);
    inputShape = tensor.shape();
    input = bufferFor(tensor, DataType.UINT8);
    inputs.put(image, input);
    for (String name : interpreter.getSignatureOutputs(signature)) {
      tensor = interpreter.getOutputTensorFromSignature(name, signature);
      ByteBuffer output = bufferFor(tensor, DataType.FLOAT32);
      outputs.put(name, output);
      values.put(name, output.asFloatBuffer());
    }
  }

  private static ByteBuffer bufferFor(Tensor tensor, DataType type) {
    if (tensor.dataType() != type) {
      throw new IllegalArgumentException(
          tensor.name() + " is " + tensor.dataType() + ", and should be " + type);
    }
    return ByteBuffer.allocateDirect(tensor.numBytes()).order(ByteOrder.nativeOrder());
  }
}
