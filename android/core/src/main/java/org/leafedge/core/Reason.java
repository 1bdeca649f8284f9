package org.leafedge.core;

/** Why an answer is not OK. These are codes, so that an app can word them in any language. */
public enum Reason {
  DARK(Status.RETAKE),
  BLANK(Status.RETAKE),
  BLURRED(Status.RETAKE),
  /** The photo looks unlike those that the model was trained on. */
  UNFAMILIAR(Status.UNSURE),
  /** The model knows this label from public photos alone. */
  NOT_ADAPTED(Status.UNSURE),
  /** The photo looks unlike those of the site that the model learned. */
  UNLIKE_SITE(Status.UNSURE),
  /** The crop was trained with one class, so its disease cannot be told. */
  ONE_CLASS(Status.UNSURE),
  /** The crop was trained with no healthy class, so a healthy leaf would look diseased. */
  NO_HEALTHY_CLASS(Status.UNSURE),
  /** No confidence met the target accuracy on the model's validation photos. */
  NEVER_SURE(Status.UNSURE),
  /** The model's photos do not show that it tells this crop's sick leaves from healthy ones. */
  HEALTHY_UNPROVEN(Status.UNSURE),
  LOW_CONFIDENCE(Status.UNSURE),
  LEAVES_DISAGREE(Status.UNSURE),
  /** A live answer needs more frames than there have been. */
  TOO_FEW_FRAMES(Status.UNSURE),
  /** Recent frames do not agree. */
  NOT_STEADY(Status.UNSURE);

  final Status status;

  Reason(Status status) {
    this.status = status;
  }
}
