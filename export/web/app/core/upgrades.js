// An earlier release's thresholds, as today's rules. Python's is formats/upgrades.py.

const SITE = {
  min_photos: 20,
  min_views: 10,
  max_photos: 200,
  recent_views: 60,
  pause_seconds: 3600,
  shrinkage: 0.1,
  neighbours: 30,
  ridge: 0.3,
  same_view_cosine: 0.65,
  same_view_distance: 1.1,
  agreeing_base: 2,
  agreeing_share: 0.3,
  adapted_allowance: 3.2,
};

/** @param {ModelSpec} model @param {Partial<Bundle>} bundle @returns {Trust} */
export function upgradedTrust(model, { origin, adaptation }) {
  const { rules = {}, resemblance = {}, site = SITE } = model.trust;
  const trust = { ...model.trust, rules, resemblance, site };
  if (model.task === "detect" ? model.trust.rules : Object.keys(rules).length) return trust;
  const isStarter = /^starter(-small|-large)?(, adapted)?$/.test(origin?.name ?? "");
  const { min_confidence: general, min_confidence_known_crop: withCrop = general } = trust;
  const entries = model.labels.map((label) => [
    label,
    {
      min_confidence: limitOf(model, label, general),
      min_confidence_known_crop: limitOf(model, label, withCrop),
      needs_known_site: isStarter && !adaptation?.crops.includes(label.split("/")[0]),
    },
  ]);
  const { needs_site_evidence = model.task !== "detect" } = trust;
  return { ...trust, needs_site_evidence, rules: Object.fromEntries(entries) };
}

/** @param {ModelSpec} model @param {string} label @param {number} general */
function limitOf({ task, trust, tree }, label, general) {
  if (task === "detect") return "never_sure"; // no score was validated for `ok`
  const [crop] = label.split("/");
  if (tree[crop].length === 1) return "one_class";
  if (!tree[crop].includes("healthy")) return "no_healthy_class";
  const limit = trust.min_confidence_by_crop?.[crop] ?? general;
  const healthy = label === `${crop}/healthy` ? (trust.min_confidence_healthy?.[crop] ?? 0) : 0;
  if (limit > 1) return "never_sure";
  return healthy > 1 ? "healthy_unproven" : Math.max(limit, healthy);
}
