package org.leafedge.app;

import android.graphics.Bitmap;
import org.leafedge.core.Answer;
import org.leafedge.core.LeafBundle;
import org.leafedge.core.Picture;

/** An answer for the screen, with what it is about. */
final class Finding {
  final LeafBundle bundle;
  final Answer answer;
  final int width; // of the upright picture, in which boxes are given
  final int height;
  final Bitmap photo; // null for a live frame
  final int leaves; // that the answer is made of

  Finding(LeafBundle bundle, Answer answer, Picture picture, Bitmap photo, int leaves) {
    this.bundle = bundle;
    this.answer = answer.copy();
    width = picture.width();
    height = picture.height();
    this.photo = photo;
    this.leaves = leaves;
  }
}
