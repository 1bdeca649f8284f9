package org.leafedge.app;

import android.content.Context;
import android.content.SharedPreferences;
import android.net.Uri;
import android.os.Handler;
import android.os.HandlerThread;
import android.os.Looper;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import org.leafedge.core.Answer;
import org.leafedge.core.BundleException;
import org.leafedge.core.LeafBundle;
import org.leafedge.core.PhotoException;
import org.leafedge.core.Picture;
import org.leafedge.core.Platform;
import org.leafedge.core.Predictor;
import org.leafedge.core.Smoother;
import org.leafedge.core.Status;

/** The app's state, which belongs to the main thread, and the one thread that runs the model. */
final class Session {
  static final int GUIDED_LEAVES = 3;
  private static final String CROP = "crop";

  interface PhotoSource {
    byte[] read() throws PhotoException;
  }

  /** Runs on the worker, and returns what the main thread does next. */
  private interface Work {
    Runnable run() throws BundleException, PhotoException, IOException;
  }

  final Handler worker;
  final History history;
  Runnable onChange = () -> {};
  LeafBundle bundle; // null without a model
  Finding finding; // null when there is nothing to say
  List<Answer> leaves; // null outside a guided diagnosis
  String problem; // shown until it is dismissed

  private final Context context;
  private final Handler main = new Handler(Looper.getMainLooper());
  private final SharedPreferences preferences;
  private final ModelStore models;
  private int pendingWork;
  private int scene; // changes whenever a frame that is under way stops being relevant

  // These belong to the worker.
  private Predictor predictor;
  private Smoother smoother;
  private int smoothedScene;

  Session(Context context, Platform platform) {
    this.context = context;
    preferences = context.getSharedPreferences("choices", Context.MODE_PRIVATE);
    models = new ModelStore(context, platform);
    history = new History(context);
    HandlerThread thread = new HandlerThread("leafedge");
    thread.start();
    worker = new Handler(thread.getLooper());
    start(R.string.problem_model, () -> use(models.open()));
  }

  boolean isBusy() {
    return pendingWork > 0;
  }

  boolean showsPhoto() {
    return finding != null && finding.photo != null;
  }

  boolean wantsFrames() {
    return bundle != null && !isBusy() && !showsPhoto() && leaves == null && problem == null;
  }

  /** Null for any crop, which is also what a choice becomes when the model does not know it. */
  String crop() {
    String crop = preferences.getString(CROP, null);
    return bundle != null && bundle.model.crops.contains(crop) ? crop : null;
  }

  void chooseCrop(String crop) {
    preferences.edit().putString(CROP, crop).apply();
    guide(leaves != null);
  }

  /** Starts or leaves a diagnosis from several leaves. */
  void guide(boolean isGuided) {
    leaves = isGuided ? new ArrayList<>() : null;
    backToCamera();
  }

  void backToCamera() {
    finding = null;
    problem = null;
    forgetFrames();
  }

  /** A live answer must not outlast the frames that it came from. */
  void forgetFrames() {
    scene++;
    if (!showsPhoto()) finding = null;
    onChange.run();
  }

  void importBundle(Uri zip) {
    start(
        R.string.problem_import,
        () -> {
          try (InputStream stream = Photos.open(context.getContentResolver(), zip)) {
            return use(models.replace(stream));
          }
        });
  }

  /** {@code release} runs on the worker once the frame's pixels are no longer needed. */
  void look(Picture frame, double seconds, Runnable release) {
    int seen = scene;
    String crop = crop();
    Work work =
        () -> {
          try {
            if (smoothedScene != seen) smoother.reset();
            smoothedScene = seen;
            Answer answer = smoother.update(predictor.predict(frame, crop), seconds);
            Finding live = new Finding(predictor.bundle, answer, frame, null, 1);
            return () -> finding = seen == scene ? live : finding;
          } finally {
            release.run();
          }
        };
    post(R.string.problem_model, work, () -> {});
  }

  /** The photo may arrive before the model is loaded, when Android has restarted the app. */
  void diagnose(PhotoSource source) {
    String chosen = preferences.getString(CROP, null);
    List<Answer> earlier = leaves == null ? null : new ArrayList<>(leaves);
    start(
        R.string.problem_photo,
        () -> predictor == null ? () -> {} : answer(source.read(), chosen, earlier));
  }

  private Runnable answer(byte[] photo, String chosen, List<Answer> plant)
      throws BundleException, PhotoException {
    String crop = predictor.bundle.model.crops.contains(chosen) ? chosen : null;
    Picture picture = predictor.decode(photo);
    Answer answer = predictor.predict(picture, crop);
    if (plant != null && answer.status() != Status.RETAKE) {
      plant.add(answer.copy());
      if (plant.size() < GUIDED_LEAVES) return () -> leaves = plant;
      answer = predictor.combine(plant, crop);
    }
    boolean isRetake = answer.status() == Status.RETAKE;
    int count = plant == null || isRetake ? 1 : plant.size();
    Finding found = new Finding(predictor.bundle, answer, picture, Photos.forScreen(photo), count);
    String unsaved = isRetake ? null : save(found, crop);
    return () -> {
      finding = found;
      problem = unsaved;
      if (!isRetake) leaves = null;
    };
  }

  /** What went wrong, or null. */
  private String save(Finding found, String crop) {
    try {
      history.add(found, crop);
      return null;
    } catch (IOException error) {
      return context.getString(R.string.problem_history, error.getMessage());
    }
  }

  private Runnable use(Predictor loaded) {
    if (loaded == null) return () -> {};
    if (predictor != null) predictor.close();
    predictor = loaded;
    smoother = new Smoother(loaded.bundle.model);
    return () -> {
      bundle = loaded.bundle;
      leaves = null;
    };
  }

  private void start(int failure, Work work) {
    pendingWork++;
    backToCamera();
    post(failure, work, () -> pendingWork--);
  }

  private void post(int failure, Work work, Runnable always) {
    worker.post(
        () -> {
          Runnable next = attempt(failure, work);
          main.post(
              () -> {
                always.run();
                next.run();
                onChange.run();
              });
        });
  }

  private Runnable attempt(int failure, Work work) {
    try {
      return work.run();
    } catch (BundleException | PhotoException | IOException | OutOfMemoryError error) {
      return () -> {
        finding = null;
        problem = context.getString(failure, error.getMessage());
      };
    }
  }
}
