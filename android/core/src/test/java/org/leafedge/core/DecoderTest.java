package org.leafedge.core;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.leafedge.testing.Vectors.assertAnswer;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.junit.Test;
import org.leafedge.testing.Vectors;

public class DecoderTest {
  private static final double TOLERANCE = 1e-6;

  private static final class Run {
    JsonObject model;
    JsonObject adaptation;
    JsonObject sha256;
    String crop;
    Step[] steps;
  }

  private static final class Step {
    Map<String, float[]> outputs;
    Reason retake;
    int leaves;
    double seconds;
    Vectors.Expected alone;
    Vectors.Expected combined;
    Vectors.Expected smoothed;
  }

  private static final class Scene {
    JsonObject model;
    String crop;
    int[] size;
    Map<String, float[]> outputs;
    Vectors.Box[] boxes;
  }

  @Test
  public void classifiersAnswerAsPythonDoesAloneTogetherAndOverTime() throws Exception {
    Set<Reason> reasons = new HashSet<>();
    for (Run run : Vectors.cases("classes", Run.class)) {
      ModelSpec model = Desktop.modelOf(run.model);
      ClassOutputs outputs = new ClassOutputs(model);
      assertSteps(run, model, step -> outputs.set(step.outputs::get));
      for (Step step : run.steps) {
        reasons.add(step.combined.reason);
        reasons.add(step.smoothed.reason);
      }
    }
    assertEquals(
        "OK, and every reason but dark, blank and an adapted model's",
        Reason.values().length - 2,
        reasons.size());
  }

  @Test
  public void adaptedHeadsAnswerAsPythonDoesAloneTogetherAndOverTime() throws Exception {
    for (Run run : Vectors.cases("adapted", Run.class)) {
      LeafBundle bundle = Desktop.adaptedBundle(run.model, run.adaptation, run.sha256);
      AdaptedHead head = new AdaptedHead(bundle);
      ClassOutputs network = new ClassOutputs(bundle.network);
      assertSteps(
          run,
          bundle.model,
          step -> head.apply(network.set(step.outputs::get), step.outputs.get("features")));
    }
  }

  private static void assertSteps(Run run, ModelSpec model, Function<Step, ClassOutputs> outputs) {
    ClassDecoder decoder = new ClassDecoder(model);
    Smoother smoother = new Smoother(model);
    Answer answer = new Answer(model.labels);
    List<Answer> leaves = new ArrayList<>();
    int crop = model.cropIndex(run.crop);
    for (Step step : run.steps) {
      String what = model.decoder + ", " + run.crop + ", step " + leaves.size();
      decoder.decode(outputs.apply(step), crop, step.retake, answer);
      assertAnswer(what, step.alone, answer, TOLERANCE);
      leaves.add(answer.copy());
      List<Answer> plant = leaves.subList(leaves.size() - step.leaves, leaves.size());
      assertAnswer(what + ", combined", step.combined, decoder.combine(plant, crop), TOLERANCE);
      assertAnswer(
          what + ", smoothed", step.smoothed, smoother.update(answer, step.seconds), TOLERANCE);
    }
  }

  @Test
  public void detectorsGivePythonsBoxes() throws Exception {
    int longest = 0;
    for (Scene scene : Vectors.cases("boxes", Scene.class)) {
      ModelSpec model = Desktop.modelOf(scene.model);
      Boxes found = new Boxes(model.labels);
      Picture picture = Desktop.blank(scene.size[0], scene.size[1]);
      new BoxDecoder(model)
          .decode(
              scene.outputs.get("logits"),
              scene.outputs.get("boxes"),
              model.cropIndex(scene.crop),
              picture,
              found);
      Vectors.assertBoxes(
          model.decoder + " from " + model.minConfidence, scene.boxes, found, TOLERANCE);
      longest = Math.max(longest, found.size());
    }
    assertTrue("some scene reaches the limit", longest > 290);
  }

  @Test
  public void aLiveBoxShowsFromItsThirdFrameAndOneThatJumpsNeverReadsAsNothing() throws Exception {
    ModelSpec model = Desktop.modelOf(Vectors.cases("boxes", Scene.class).get(0).model);
    Smoother smoother = new Smoother(model);
    Answer frame = new Answer(model.labels);
    for (int i = 0; i < 13; i++) {
      frame.boxes.clear();
      if (i < 5) frame.boxes.add(i, 0, 50 + i, 50, 0.9, 1);
      if (i < 10) frame.boxes.add(100 * i, 100, 100 * i + 50, 150, 0.8, 1);
      Answer shown = smoother.update(frame, 0.1 * i);
      boolean isSteady = i >= 2 && i < 5;
      assertEquals("frame " + i, isSteady ? 1 : 0, shown.boxes.size());
      if (isSteady || i == 12) assertNull(shown.reason);
      else if (i < 2) assertEquals("frame " + i, Reason.TOO_FEW_FRAMES, shown.reason);
      else assertEquals("frame " + i, Reason.NOT_STEADY, shown.reason);
    }
  }

  @Test
  public void unfamiliarFramesNeverMakeABoxSteady() throws Exception {
    ModelSpec model = Desktop.modelOf(Vectors.cases("boxes", Scene.class).get(0).model);
    Smoother smoother = new Smoother(model);
    Answer frame = new Answer(model.labels);
    frame.boxes.add(0, 0, 50, 50, 0.9, 1);
    for (int i = 0; i < 5; i++) {
      frame.reason = i < 4 ? Reason.UNFAMILIAR : null;
      Reason expected = i < 4 ? Reason.UNFAMILIAR : Reason.NOT_STEADY;
      assertEquals(expected, smoother.update(frame, 0.1 * i).reason);
    }
  }
}
