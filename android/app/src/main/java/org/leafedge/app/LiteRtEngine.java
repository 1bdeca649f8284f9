package org.leafedge.app;

import java.io.File;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import org.json.JSONException;
import org.json.JSONObject;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.Tensor;
import org.tensorflow.lite.TensorFlowLite;

/** LiteRT on the CPU, with XNNPACK. Outputs are found by name, as converters reorder them. */
final class LiteRtEngine {
  // More would wait for a phone's little cores.
  private static final int THREADS = Math.min(4, Runtime.getRuntime().availableProcessors());

  private final Map<String, Object> outputs = new HashMap<>();
  private final Interpreter interpreter;
  private final String signature;
  private final String inputName;
  private final ByteBuffer input;

  LiteRtEngine(File model) {
    Interpreter.Options options = new Interpreter.Options();
    options.setNumThreads(THREADS);
    options.setUseXNNPACK(true);
    interpreter = new Interpreter(model, options);
    try {
      signature = interpreter.getSignatureKeys()[0];
      inputName = interpreter.getSignatureInputs(signature)[0];
      input = bufferFor(inputTensor(), DataType.UINT8);
      for (String name : interpreter.getSignatureOutputs(signature)) {
        Tensor tensor = interpreter.getOutputTensorFromSignature(name, signature);
        outputs.put(name, bufferFor(tensor, DataType.FLOAT32));
      }
    } catch (RuntimeException | OutOfMemoryError error) {
      interpreter.close();
      throw error;
    }
  }

  static JSONObject describe() throws JSONException {
    return new JSONObject()
        .put("runtime", "LiteRT")
        .put("version", TensorFlowLite.runtimeVersion())
        .put("device", "CPU")
        .put("compute", "f32")
        .put("threads", Integer.toString(THREADS));
  }

  int[] inputShape() {
    return inputTensor().shape();
  }

  /** Each output's floats, in the processor's byte order, which is also JavaScript's. */
  Map<String, byte[]> run(byte[] pixels) {
    input.clear();
    input.put(pixels).rewind();
    for (Object output : outputs.values()) ((ByteBuffer) output).clear();
    interpreter.runSignature(Collections.singletonMap(inputName, input), outputs, signature);
    Map<String, byte[]> copies = new HashMap<>();
    for (String name : outputs.keySet()) {
      ByteBuffer output = (ByteBuffer) outputs.get(name);
      copies.put(name, new byte[output.capacity()]);
      output.rewind();
      output.get(copies.get(name));
    }
    return copies;
  }

  void close() {
    interpreter.close();
  }

  private Tensor inputTensor() {
    return interpreter.getInputTensorFromSignature(inputName, signature);
  }

  private static ByteBuffer bufferFor(Tensor tensor, DataType type) {
    if (tensor.dataType() != type) {
      throw new IllegalArgumentException(
          tensor.name() + " is " + tensor.dataType() + ", and should be " + type);
    }
    return ByteBuffer.allocateDirect(tensor.numBytes()).order(ByteOrder.nativeOrder());
  }
}
