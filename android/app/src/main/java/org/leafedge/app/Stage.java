package org.leafedge.app;

import android.content.Context;
import android.util.AttributeSet;
import android.widget.FrameLayout;

/** As large as fits with the picture's shape, so that nothing is cut off or stretched. */
public final class Stage extends FrameLayout {
  private double aspect = 3.0 / 4;

  public Stage(Context context, AttributeSet attributes) {
    super(context, attributes);
  }

  void setShape(int width, int height) {
    if (aspect == (double) width / height) return;
    aspect = (double) width / height;
    requestLayout();
  }

  @Override
  protected void onMeasure(int widthSpec, int heightSpec) {
    double width =
        Math.min(MeasureSpec.getSize(widthSpec), MeasureSpec.getSize(heightSpec) * aspect);
    super.onMeasure(exactly(width), exactly(width / aspect));
  }

  private static int exactly(double size) {
    return MeasureSpec.makeMeasureSpec((int) Math.round(size), MeasureSpec.EXACTLY);
  }
}
