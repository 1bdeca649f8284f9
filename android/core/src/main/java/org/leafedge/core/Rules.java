package org.leafedge.core;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** What OK asks of each label: {@code trust} in bundle.json. Python's is trust/decision.py. */
final class Rules {
  /** The confidence that OK needs, or the reason why none is enough. */
  private static final class Limit {
    final double confidence;
    final Reason never;

    Limit(double confidence, Reason never) {
      this.confidence = confidence;
      this.never = never;
    }
  }

  private final ModelSpec model;
  private final Limit[][] limits; // by label: for any crop, and for one that the user named
  private final boolean[] needsKnownSite;
  private final double[][] resemblance; // by crop: the weights, or null
  private final double[] minResemblance;
  private final boolean isUpgraded;

  Rules(Json trust, ModelSpec model) {
    this.model = model;
    Json rules = trust.objectOrEmpty("rules");
    isUpgraded = rules.keys().isEmpty() && !model.isDetector;
    limits = new Limit[model.labels.size()][2];
    needsKnownSite = new boolean[limits.length];
    for (int i = 0; i < limits.length; i++) {
      String label = model.labels.get(i);
      Json rule = rules.has(label) ? rules.object(label) : trust;
      needsKnownSite[i] = rule.has("needs_known_site") && rule.flag("needs_known_site");
      for (int named = 0; named < 2; named++) {
        String key = "min_confidence_known_crop";
        if (named == 0 || !rule.has(key)) key = "min_confidence";
        limits[i][named] = isUpgraded ? upgraded(trust, label, key) : limitOf(rule, key);
      }
    }
    Json tests = trust.objectOrEmpty("resemblance");
    resemblance = new double[model.crops.size()][];
    minResemblance = new double[resemblance.length];
    for (String crop : tests.keys()) {
      int index = model.cropIndex(crop);
      resemblance[index] = tests.object(crop).numbers("weights");
      minResemblance[index] = tests.object(crop).number("limit");
    }
  }

  /** An earlier release's starter does not say that it knows only public photos. */
  void upgradeStarter(List<String> adaptedCrops) {
    for (int i = 0; isUpgraded && i < needsKnownSite.length; i++) {
      needsKnownSite[i] = !adaptedCrops.contains(ModelSpec.cropOf(model.labels.get(i)));
    }
  }

  /** Null for OK. This library has no site check, so no site is ever known. */
  Reason doubt(int label, double confidence, boolean hasCrop, float[] features) {
    if (needsKnownSite[label]) return Reason.NOT_ADAPTED;
    if (!resemblesSite(model.cropOfLabel[label], features)) return Reason.UNLIKE_SITE;
    Limit limit = limits[label][hasCrop ? 1 : 0];
    if (limit.never != null) return limit.never;
    return confidence < limit.confidence ? Reason.LOW_CONFIDENCE : null;
  }

  private boolean resemblesSite(int crop, float[] features) {
    if (resemblance[crop] == null || features == null) return true;
    double sum = 0;
    for (int i = 0; i < features.length; i++) sum += resemblance[crop][i] * features[i];
    return sum >= minResemblance[crop];
  }

  private static Limit limitOf(Json rule, String key) {
    if (!rule.isText(key)) return new Limit(rule.number(key), null);
    String name = rule.text(key).toUpperCase(Locale.ROOT);
    Reason never =
        Arrays.stream(Reason.values())
            .filter(each -> each.name().equals(name))
            .findAny()
            .orElse(Reason.NEVER_SURE);
    return new Limit(0, never);
  }

  /** From an earlier release's thresholds, where 1.01 stood for "never". */
  private Limit upgraded(Json trust, String label, String key) {
    String crop = ModelSpec.cropOf(label);
    if (model.labels.stream().filter(each -> each.startsWith(crop + "/")).count() == 1) {
      return new Limit(0, Reason.ONE_CLASS);
    }
    if (!model.labels.contains(crop + "/healthy")) return new Limit(0, Reason.NO_HEALTHY_CLASS);
    Json byCrop = trust.objectOrEmpty("min_confidence_by_crop");
    double limit = byCrop.has(crop) ? byCrop.number(crop) : trust.number(key);
    if (limit > 1) return new Limit(0, Reason.NEVER_SURE);
    Json healthy = trust.objectOrEmpty("min_confidence_healthy");
    if (label.equals(crop + "/healthy") && healthy.has(crop)) {
      limit = Math.max(limit, healthy.number(crop));
    }
    return new Limit(limit, limit > 1 ? Reason.HEALTHY_UNPROVEN : null);
  }
}
