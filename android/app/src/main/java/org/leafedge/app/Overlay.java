package org.leafedge.app;

import android.content.Context;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.Paint;
import android.graphics.RectF;
import android.util.AttributeSet;
import android.view.View;
import org.leafedge.core.Boxes;
import org.leafedge.core.ModelSpec;
import org.leafedge.core.Status;

/** Draws a detector's boxes, or frames the part of the picture that a classifier sees. */
public final class Overlay extends View {
  private static final int[] COLOURS = {0xffffd600, 0xff18ffff, 0xffff80ab, 0xffffffff, 0xffff9100};
  private static final int MOST_CAPTIONS = 12; // more would hide the leaves

  private final Paint paint = new Paint(Paint.ANTI_ALIAS_FLAG);
  private final RectF area = new RectF();
  private final Wording wording;
  private final float line;
  private ModelSpec model;
  private Finding finding;

  public Overlay(Context context, AttributeSet attributes) {
    super(context, attributes);
    wording = new Wording(context);
    line = 3 * getResources().getDisplayMetrics().density;
    paint.setTextSize(getResources().getDimension(R.dimen.caption));
    paint.setFakeBoldText(true);
  }

  /** Either may be null. */
  void show(ModelSpec model, Finding finding) {
    this.model = model;
    this.finding = finding;
    invalidate();
  }

  @Override
  protected void onDraw(Canvas canvas) {
    if (model == null || getWidth() == 0 || getHeight() == 0) return;
    if (!model.isDetector) {
      float across = (float) model.preprocessing.seenWidth(getWidth(), getHeight());
      float down = (float) model.preprocessing.seenHeight(getWidth(), getHeight());
      area.set(0, 0, getWidth(), getHeight());
      area.inset(getWidth() * (1 - across) / 2 + line, getHeight() * (1 - down) / 2 + line);
      outline(canvas, Color.WHITE);
    } else if (finding != null && finding.answer.status() == Status.OK) {
      int count = finding.answer.boxes().size();
      for (int box = count - 1; box >= 0; box--) outline(canvas, place(box));
      for (int box = Math.min(count, MOST_CAPTIONS) - 1; box >= 0; box--) caption(canvas, box);
    }
  }

  /** Sets {@code area} to a box, and gives its colour. */
  private int place(int box) {
    Boxes boxes = finding.answer.boxes();
    double across = (double) getWidth() / finding.width;
    double down = (double) getHeight() / finding.height;
    area.set(
        (float) (boxes.left(box) * across),
        (float) (boxes.top(box) * down),
        (float) (boxes.right(box) * across),
        (float) (boxes.bottom(box) * down));
    return COLOURS[finding.bundle.model.labels.indexOf(boxes.label(box)) % COLOURS.length];
  }

  private void caption(Canvas canvas, int box) {
    Boxes boxes = finding.answer.boxes();
    paint.setColor(place(box));
    String caption = wording.label(boxes.label(box)) + " " + Wording.percent(boxes.score(box));
    float width = paint.measureText(caption) + 2 * line;
    float left = Math.max(0, Math.min(area.left, getWidth() - width));
    float top = Math.max(0, area.top - paint.getFontSpacing());
    paint.setStyle(Paint.Style.FILL);
    canvas.drawRect(left, top, left + width, top + paint.getFontSpacing(), paint);
    paint.setColor(Color.BLACK);
    canvas.drawText(caption, left + line, top - paint.ascent(), paint);
  }

  /** A dark edge keeps it visible in sunlight, on any leaf. */
  private void outline(Canvas canvas, int colour) {
    paint.setStyle(Paint.Style.STROKE);
    paint.setColor(Color.BLACK);
    paint.setStrokeWidth(1.8f * line);
    canvas.drawRect(area, paint);
    paint.setColor(colour);
    paint.setStrokeWidth(line);
    canvas.drawRect(area, paint);
  }
}
