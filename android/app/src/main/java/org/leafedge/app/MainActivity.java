package org.leafedge.app;

import android.Manifest;
import android.app.Activity;
import android.app.AlertDialog;
import android.content.ActivityNotFoundException;
import android.content.Intent;
import android.content.pm.PackageManager;
import android.net.Uri;
import android.os.Build;
import android.os.Bundle;
import android.provider.Settings;
import android.view.Menu;
import android.view.MenuItem;
import android.view.SurfaceView;
import android.widget.ArrayAdapter;
import android.window.OnBackInvokedDispatcher;
import java.util.ArrayList;
import java.util.List;

/** Turns taps, picked files and the life cycle into calls on the session and the viewfinder. */
public final class MainActivity extends Activity {
  static final int PICK_PHOTO = 1;
  static final int PICK_BUNDLE = 2;
  private static final String[] CAMERA = {Manifest.permission.CAMERA};

  private Session session;
  private Viewfinder viewfinder;
  private MainScreen screen;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    setContentView(R.layout.main);
    session = ((LeafApp) getApplication()).session();
    viewfinder =
        new Viewfinder(this, this.<SurfaceView>findViewById(R.id.preview).getHolder(), session);
    screen = new MainScreen(this, session, viewfinder);
    findViewById(R.id.primary).setOnClickListener(view -> act(screen.primaryAction()));
    findViewById(R.id.crop).setOnClickListener(view -> askForCrop());
    findViewById(R.id.gallery).setOnClickListener(view -> pick("image/*", PICK_PHOTO));
    findViewById(R.id.guide).setOnClickListener(view -> session.guide(session.leaves == null));
    if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.TIRAMISU) {
      // Android 16 no longer calls onBackPressed itself.
      getOnBackInvokedDispatcher()
          .registerOnBackInvokedCallback(
              OnBackInvokedDispatcher.PRIORITY_DEFAULT, this::onBackPressed);
    }
  }

  @Override
  protected void onResume() {
    super.onResume();
    session.onChange = screen::render;
    viewfinder.resume();
  }

  @Override
  protected void onPause() {
    viewfinder.pause();
    session.onChange = () -> {};
    super.onPause();
  }

  @Override
  @SuppressWarnings("deprecation") // its successor needs Android 13
  public void onBackPressed() {
    if (session.isBusy()) super.onBackPressed();
    else if (session.showsPhoto() || session.problem != null) session.backToCamera();
    else if (session.leaves != null) session.guide(false);
    else super.onBackPressed();
  }

  @Override
  public boolean onCreateOptionsMenu(Menu menu) {
    getMenuInflater().inflate(R.menu.main, menu);
    return true;
  }

  @Override
  public boolean onOptionsItemSelected(MenuItem item) {
    if (item.getItemId() == R.id.history) startActivity(new Intent(this, HistoryActivity.class));
    else if (item.getItemId() == R.id.import_bundle) act(MainScreen.Action.IMPORT);
    else return super.onOptionsItemSelected(item);
    return true;
  }

  @Override
  protected void onActivityResult(int request, int result, Intent data) {
    Uri file = result == RESULT_OK && data != null ? data.getData() : null;
    if (file == null) return;
    if (request == PICK_BUNDLE) session.importBundle(file);
    else session.diagnose(() -> Photos.read(getApplication().getContentResolver(), file));
  }

  @Override
  public void onRequestPermissionsResult(int request, String[] permissions, int[] results) {
    boolean isRefused = results.length > 0 && results[0] != PackageManager.PERMISSION_GRANTED;
    if (!isRefused || shouldShowRequestPermissionRationale(CAMERA[0])) return;
    new AlertDialog.Builder(this)
        .setMessage(R.string.camera_in_settings)
        .setNegativeButton(android.R.string.cancel, null)
        .setPositiveButton(R.string.open_settings, (dialog, button) -> openSettings())
        .show();
  }

  private void act(MainScreen.Action action) {
    switch (action) {
      case IMPORT:
        pick("*/*", PICK_BUNDLE); // messengers and card readers give a zip many types
        break;
      case ALLOW_CAMERA:
        requestPermissions(CAMERA, 0);
        break;
      case RETRY_CAMERA:
        viewfinder.resume();
        break;
      case TAKE_PHOTO:
        viewfinder.takePhoto();
        break;
      case PICK_PHOTO:
        pick("image/*", PICK_PHOTO);
        break;
      default:
        session.backToCamera();
    }
  }

  private void askForCrop() {
    List<String> crops = new ArrayList<>(session.bundle.model.crops);
    crops.add(0, null);
    Wording wording = new Wording(this);
    String[] names =
        crops.stream()
            .map(crop -> crop == null ? getString(R.string.any_crop) : wording.crop(crop))
            .toArray(String[]::new);
    new AlertDialog.Builder(this)
        .setTitle(R.string.which_crop)
        .setAdapter(
            new ArrayAdapter<>(this, R.layout.crop, names),
            (dialog, at) -> session.chooseCrop(crops.get(at)))
        .show();
  }

  /** The system's picker grants the one file, so no storage permission is needed. */
  private void pick(String type, int request) {
    Intent intent = new Intent(Intent.ACTION_GET_CONTENT).addCategory(Intent.CATEGORY_OPENABLE);
    try {
      startActivityForResult(intent.setType(type), request);
    } catch (ActivityNotFoundException error) {
      session.problem = getString(R.string.problem_no_picker);
      session.forgetFrames();
    }
  }

  private void openSettings() {
    Uri app = Uri.fromParts("package", getPackageName(), null);
    startActivity(new Intent(Settings.ACTION_APPLICATION_DETAILS_SETTINGS, app));
  }
}
