package org.leafedge.app;

import android.content.Context;
import android.text.TextUtils;
import java.text.NumberFormat;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.leafedge.core.Answer;
import org.leafedge.core.ModelSpec;
import org.leafedge.core.Reason;
import org.leafedge.core.Status;

/** Answers in the user's language. Only an OK answer names a disease in large type. */
final class Wording {
  private final Context context;

  Wording(Context context) {
    this.context = context;
  }

  String headline(Finding finding) {
    Answer answer = finding.answer;
    if (answer.status() == Status.RETAKE) {
      return context.getString(finding.photo == null ? R.string.cannot_see : R.string.retake);
    }
    if (answer.status() == Status.UNSURE) return context.getString(R.string.unsure);
    if (!finding.bundle.model.isDetector) return label(answer.label());
    int count = answer.boxes().size();
    return count == 0 ? context.getString(R.string.nothing_found) : plural(R.plurals.found, count);
  }

  String detail(Finding finding) {
    Answer answer = finding.answer;
    List<String> lines = new ArrayList<>();
    if (answer.reason() != null) lines.add(context.getString(textOf(answer.reason())));
    if (finding.bundle.model.isDetector) {
      if (answer.status() == Status.OK) lines.addAll(counts(answer));
    } else if (answer.status() == Status.OK) {
      lines.add(context.getString(R.string.confidence, percent(answer.confidence())));
    } else if (answer.status() == Status.UNSURE) {
      lines.add(context.getString(R.string.best_guess, label(answer.label())));
    }
    if (finding.leaves > 1) lines.add(plural(R.plurals.from_leaves, finding.leaves));
    return TextUtils.join("\n", lines);
  }

  static int colourOf(Status status) {
    if (status == Status.OK) return R.color.ok;
    return status == Status.UNSURE ? R.color.unsure : R.color.retake;
  }

  String label(String label) {
    String disease = name(ModelSpec.diseaseOf(label));
    return context.getString(R.string.label, crop(ModelSpec.cropOf(label)), disease);
  }

  String crop(String crop) {
    String name = name(crop);
    return name.isEmpty()
        ? name
        : name.substring(0, 1).toUpperCase(Locale.ROOT) + name.substring(1);
  }

  /** Names come with the bundle. A string called name_late_blight translates late_blight. */
  private String name(String key) {
    int id =
        context.getResources().getIdentifier("name_" + key, "string", context.getPackageName());
    return id == 0 ? key.replace('_', ' ') : context.getString(id);
  }

  private List<String> counts(Answer answer) {
    Map<String, Integer> counts = new LinkedHashMap<>();
    for (int box = 0; box < answer.boxes().size(); box++) {
      counts.merge(answer.boxes().label(box), 1, Integer::sum);
    }
    List<String> lines = new ArrayList<>();
    counts.forEach((label, n) -> lines.add(context.getString(R.string.count, n, label(label))));
    return lines;
  }

  /** Rounded down, so that it never claims more than the model does. */
  static String percent(double share) {
    return NumberFormat.getPercentInstance().format(Math.min(99, Math.floor(100 * share)) / 100);
  }

  private String plural(int id, int count) {
    return context.getResources().getQuantityString(id, count, count);
  }

  static int textOf(Reason reason) {
    switch (reason) {
      case DARK:
        return R.string.reason_dark;
      case BLANK:
        return R.string.reason_blank;
      case BLURRED:
        return R.string.reason_blurred;
      case UNFAMILIAR:
        return R.string.reason_unfamiliar;
      case NOT_ADAPTED:
        return R.string.reason_not_adapted;
      case UNLIKE_SITE:
        return R.string.reason_unlike_site;
      case ONE_CLASS:
        return R.string.reason_one_class;
      case NO_HEALTHY_CLASS:
        return R.string.reason_no_healthy_class;
      case NEVER_SURE:
        return R.string.reason_never_sure;
      case HEALTHY_UNPROVEN:
        return R.string.reason_healthy_unproven;
      case LOW_CONFIDENCE:
        return R.string.reason_low_confidence;
      case LEAVES_DISAGREE:
        return R.string.reason_leaves_disagree;
      case TOO_FEW_FRAMES:
      case NOT_STEADY:
        return R.string.reason_not_steady;
      default:
        throw new AssertionError(reason);
    }
  }
}
