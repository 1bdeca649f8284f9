package org.leafedge.app;

import android.app.Activity;
import android.util.Size;
import android.view.View;
import android.widget.ImageView;
import android.widget.TextView;

/** Shows the state of the session and the viewfinder. */
final class MainScreen {
  /** What the large button does. */
  enum Action {
    IMPORT(R.string.import_bundle),
    ALLOW_CAMERA(R.string.allow_camera),
    RETRY_CAMERA(R.string.try_again),
    TAKE_PHOTO(R.string.take_photo),
    PICK_PHOTO(R.string.pick_photo),
    CONTINUE(R.string.go_on);

    private final int text;

    Action(int text) {
      this.text = text;
    }
  }

  private final Activity activity;
  private final Session session;
  private final Viewfinder viewfinder;
  private final Wording wording;

  MainScreen(Activity activity, Session session, Viewfinder viewfinder) {
    this.activity = activity;
    this.session = session;
    this.viewfinder = viewfinder;
    wording = new Wording(activity);
  }

  Action primaryAction() {
    if (session.bundle == null) return Action.IMPORT;
    if (session.showsPhoto() || session.problem != null) return Action.CONTINUE;
    switch (viewfinder.state) {
      case NOT_ALLOWED:
        return Action.ALLOW_CAMERA;
      case LOST:
        return Action.RETRY_CAMERA;
      case MISSING:
        return Action.PICK_PHOTO;
      default:
        return Action.TAKE_PHOTO;
    }
  }

  void render() {
    showPicture();
    showMessage();
    boolean hasModel = session.bundle != null;
    boolean canAsk = hasModel && !session.isBusy();
    String crop = session.crop();
    write(R.id.primary, text(primaryAction().text)).setEnabled(!session.isBusy());
    write(R.id.crop, crop == null ? text(R.string.any_crop) : wording.crop(crop))
        .setEnabled(canAsk);
    write(R.id.gallery, text(R.string.gallery)).setEnabled(canAsk);
    View guide = write(R.id.guide, text(session.leaves == null ? R.string.guide : R.string.stop));
    guide.setEnabled(canAsk);
    setShown(guide, !hasModel || !session.bundle.model.isDetector);
    setShown(activity.findViewById(R.id.demonstration), hasModel && session.bundle.isDemonstration);
  }

  private void showPicture() {
    Finding finding = session.finding;
    boolean isLive = viewfinder.state == Viewfinder.State.WORKING;
    ImageView photo = activity.findViewById(R.id.photo);
    photo.setImageBitmap(session.showsPhoto() ? finding.photo : null);
    setShown(photo, session.showsPhoto() || !isLive); // it also hides a lost camera's last frame
    Size size =
        session.showsPhoto() ? new Size(finding.width, finding.height) : viewfinder.uprightSize();
    if (size != null)
      activity.<Stage>findViewById(R.id.stage).setShape(size.getWidth(), size.getHeight());
    boolean hasPicture = session.bundle != null && (isLive || session.showsPhoto());
    activity
        .<Overlay>findViewById(R.id.overlay)
        .show(hasPicture ? session.bundle.model : null, finding);
  }

  private void showMessage() {
    Finding finding = session.finding;
    if (session.isBusy()) {
      say(R.color.plain, text(R.string.working), "");
    } else if (finding != null) {
      String detail = wording.detail(finding);
      if (session.problem != null) detail += "\n" + session.problem;
      say(Wording.colourOf(finding.answer.status()), wording.headline(finding), detail);
    } else if (session.problem != null) {
      say(R.color.retake, text(R.string.problem), session.problem);
    } else if (session.bundle == null) {
      say(R.color.plain, text(R.string.no_model), text(R.string.no_model_detail));
    } else if (session.leaves != null) {
      int done = session.leaves.size();
      String leaf = activity.getString(R.string.guide_leaf, done + 1, Session.GUIDED_LEAVES);
      say(R.color.plain, leaf, text(done == 0 ? R.string.guide_first : R.string.guide_next));
    } else if (viewfinder.state == Viewfinder.State.WORKING) {
      say(R.color.plain, text(R.string.aim), text(R.string.aim_detail));
    } else {
      say(R.color.plain, text(R.string.no_camera), text(whyNoCamera()));
    }
  }

  private int whyNoCamera() {
    if (viewfinder.state == Viewfinder.State.NOT_ALLOWED) return R.string.camera_not_allowed;
    return viewfinder.state == Viewfinder.State.LOST
        ? R.string.camera_lost
        : R.string.camera_missing;
  }

  private void say(int colour, String headline, String detail) {
    write(R.id.headline, headline).setBackgroundResource(colour);
    write(R.id.detail, detail);
  }

  /** The same text is not set again, or a screen reader would repeat it for every frame. */
  private View write(int id, String text) {
    TextView view = activity.findViewById(id);
    if (!text.contentEquals(view.getText())) view.setText(text);
    return view;
  }

  private String text(int id) {
    return activity.getString(id);
  }

  private static void setShown(View view, boolean isShown) {
    view.setVisibility(isShown ? View.VISIBLE : View.GONE);
  }
}
