// The shapes that the modules share. Those in snake case are stored: see docs/formats.md.

type Status = "ok" | "unsure" | "retake";
type Site = "known" | "new" | "unchecked";
type Verdicts = Record<string, Site>; // by crop
type Limit = number | string; // the confidence that `ok` needs, or the reason why none is enough
type Outputs = Record<string, Float32Array | Float64Array>;
type Timings = Record<"decode" | "preprocess" | "inference" | "postprocess", number>;
type Bytes = Uint8Array<ArrayBuffer>;

interface Preprocessing {
  width: number;
  height: number;
  short_side: number;
  filter: string;
  mode: string;
  antialias: boolean;
  rounding: string;
  fill: number;
  min_decoded_side?: number;
  turns?: boolean;
}

interface Quality {
  brightness: number;
  contrast: number;
  sharpness: number;
}

interface Smoothing {
  window_seconds: number;
  window_frames: number;
  votes_to_win: number;
  share_to_win: number;
  share_to_stay: number;
  same_box_iou: number;
  unrelated_after_seconds: number;
}

interface LeafSettings {
  smallest_side: number;
  margin: number;
  enough_detail: number;
  usual_side: number;
  faint_below: number;
  clear_from: number;
}

interface SiteSettings {
  min_photos: number;
  min_views: number;
  max_photos: number;
  recent_views: number;
  pause_seconds: number;
  shrinkage: number;
  neighbours: number;
  ridge: number;
  same_view_cosine: number;
  same_view_distance: number;
  agreeing_base: number;
  agreeing_share: number;
  adapted_allowance: number;
}

interface Rule {
  min_confidence: Limit;
  min_confidence_known_crop: Limit;
  needs_known_site: boolean;
}

interface Resemblance {
  weights: number[];
  limit: number;
  needs_batch?: boolean;
}

interface Trust {
  temperature: number;
  min_confidence: number;
  min_familiarity: number;
  min_quality: Quality;
  rules: Record<string, Rule | undefined>; // by label
  resemblance: Record<string, Resemblance | undefined>; // by crop
  leaf_resemblance?: Trust["resemblance"]; // in its place, for found leaves
  needs_site_evidence?: boolean;
  leaf_rules?: Trust["rules"]; // likewise
  site: SiteSettings;
  // Only an earlier release's bundle has the rest.
  min_confidence_known_crop?: number;
  min_confidence_by_crop?: Record<string, number>;
  min_confidence_healthy?: Record<string, number>;
}

interface ModelSpec {
  task: string;
  labels: string[];
  tree: Record<string, string[]>;
  decoder: string;
  preprocessing: Preprocessing;
  outputs: Record<string, number[]>;
  tile: number | null;
  trust: Trust;
  postprocessing: {
    iou: number;
    max_boxes: number;
    max_candidates: number;
    tile_overlap: number;
    tile_merge_iou: number;
    tile_edge_margin: number;
    quality_rounding_noise: number;
    quality_sample_side: number;
    smoothing: Smoothing;
    leaves: LeafSettings;
  };
}

interface Golden {
  image: string;
  tensors: string;
  offsets: Record<string, number>;
  outputs: Record<string, Record<string, number>>;
}

interface Variant {
  format: string;
  precision: string;
  files: string[];
  golden: Golden[];
  gate: { verdict: string; regions: object };
  finder?: Variant;
}

interface Adaptation {
  network: ModelSpec;
  network_run_id: string;
  head: string;
  crops: string[];
}

interface Bundle {
  created: string;
  target: string;
  origin: {
    run_id: string;
    name: string;
    synthetic: boolean;
    random_weights?: boolean;
    imported: boolean;
  };
  model: ModelSpec;
  variants: Variant[];
  sha256: Record<string, string>;
  adaptation: Adaptation | null;
  finder?: { origin: Bundle["origin"]; model: ModelSpec } | null; // finds leaves for `model`
}

/** Local names and advice, by language and label. */
type Advice = Record<string, Record<string, { name: string | null; advice: string | null }>>;

/** app/release.json, which the export writes. */
interface Release {
  bundle: string; // the name of its folder
  runtime_sha256: string;
  sizes: Record<string, number>; // in bytes, by path
  has_tests: boolean;
}

/** Upright pixels, perhaps fewer than the original has. */
interface Picture {
  width: number; // of the original, in which boxes are given
  height: number;
  columns: number;
  rows: number;
  frame: number[]; // the left, top, width and height of the original within the pixels
  sharpening?: number; // the share of its second difference that is taken off the filter
  read(left: number, top: number, columns: number, rows: number): Uint8ClampedArray; // RGBA
  again?(minSide: number): Promise<Picture>; // a photo, decoded at another size
}

/** All that decides a status, but for the site. */
interface Observation {
  confidence: number;
  limit: Limit;
  retake: string | null;
  isFamiliar: boolean;
  resemblesSite: boolean;
  needsKnownSite: boolean;
  needsBatch?: boolean;
}

interface Box {
  label: string;
  score: number;
  xyxy: number[];
  confidence?: number; // of the classifier that named it
  status?: Status;
  reason?: string | null;
  seen?: Observation;
}

interface AnswerOptions {
  crop?: string | null; // if the user named one
  minScore?: number; // of a detector's boxes, in place of the bundle's
  everyLabel?: boolean; // a box enters NMS once for each label, as mAP counts them
}

interface Prediction {
  status: Status;
  reason: string | null; // a reason code
  label: string;
  confidence: number;
  probabilities?: number[]; // a classifier's
  features?: Float32Array;
  boxes?: Box[]; // a detector's, or the leaves
  leaves?: { fault: string | null }; // if the boxes are leaves: what is wrong with the picture
  minScore?: number; // lower boxes are listed only for mAP
  worded?: { headline: string; lines: string[] }; // as the first Android app showed and stored it
  seen?: Observation;
}

/** One diagnosed photo in the history. */
interface Entry {
  id: string; // the photo's SHA-256
  added: number; // milliseconds since 1970
  taken: number;
  source: string; // the file's name
  prediction: Prediction; // before the site check, with its boxes in the snapshot's pixels
  size: number[]; // of the snapshot
  model: string; // the run's id
  network: string; // the same, but adapting does not change it
  site: Site;
  picked?: number; // the same for photos that were chosen together
  liveSite?: Site; // of the live view that it was kept from
  judgedWith?: string; // stands for the photos that `site` came from
  position: { longitude: number; latitude: number } | null;
  correction: { label: string; time: number; model?: string } | null; // the model then in use
  labelled?: number; // when the correction last changed
  crop?: string | null; // that the user had chosen
  farm?: string;
  plot?: string;
  scout?: string;
  isToSend?: boolean; // the user has tapped Send
  sent?: { inbox: string; labelled: number };
}

/**
 * The SHA-256 of each of the app's files, which the export puts at the top of service-worker.js.
 */
declare const FILES: Record<string, string>;
