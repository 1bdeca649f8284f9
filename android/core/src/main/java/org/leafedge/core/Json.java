package org.leafedge.core;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;

/** A JSON object whose missing keys are named. Nothing is reflected, so shrinking is safe. */
final class Json {
  private final JsonObject object;

  private Json(JsonElement element) {
    object = element.getAsJsonObject();
  }

  static Json parse(byte[] text) {
    return new Json(JsonParser.parseString(new String(text, StandardCharsets.UTF_8)));
  }

  /** In the file's order. */
  Set<String> keys() {
    return object.keySet();
  }

  boolean has(String key) {
    return object.has(key) && !object.get(key).isJsonNull();
  }

  Json object(String key) {
    return new Json(get(key));
  }

  Json objectOrEmpty(String key) {
    return new Json(has(key) ? get(key) : new JsonObject());
  }

  /** An optional number, which must lie from {@code min} to {@code max}. */
  double numberOr(String key, double otherwise, double min, double max) {
    double value = has(key) ? number(key) : otherwise;
    if (value >= min && value <= max) return value;
    throw new JsonParseException("its " + key + " is " + value);
  }

  boolean isText(String key) {
    return get(key).getAsJsonPrimitive().isString();
  }

  String text(String key) {
    return get(key).getAsString();
  }

  double number(String key) {
    return get(key).getAsDouble();
  }

  int integer(String key) {
    return get(key).getAsInt();
  }

  boolean flag(String key) {
    return get(key).getAsBoolean();
  }

  List<Json> objects(String key) {
    List<Json> objects = new ArrayList<>();
    for (JsonElement each : get(key).getAsJsonArray()) objects.add(new Json(each));
    return objects;
  }

  List<String> texts(String key) {
    List<String> texts = new ArrayList<>();
    for (JsonElement each : get(key).getAsJsonArray()) texts.add(each.getAsString());
    return Collections.unmodifiableList(texts);
  }

  double[] numbers(String key) {
    JsonArray array = get(key).getAsJsonArray();
    double[] numbers = new double[array.size()];
    for (int i = 0; i < numbers.length; i++) numbers[i] = array.get(i).getAsDouble();
    return numbers;
  }

  int[] integers(String key) {
    return Arrays.stream(numbers(key)).mapToInt(value -> (int) value).toArray();
  }

  private JsonElement get(String key) {
    if (!has(key)) throw new JsonParseException("it has no " + key);
    return object.get(key);
  }
}
