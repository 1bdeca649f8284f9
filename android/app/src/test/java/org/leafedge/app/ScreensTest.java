package org.leafedge.app;

import static java.util.stream.Collectors.toList;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotEquals;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.app.AlertDialog;
import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.view.View;
import android.widget.ListView;
import java.io.File;
import java.nio.file.Files;
import java.util.List;
import org.junit.Before;
import org.junit.Test;
import org.leafedge.core.Boxes;
import org.leafedge.core.Reason;
import org.leafedge.core.Status;
import org.leafedge.testing.Vectors;
import org.robolectric.Robolectric;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.shadows.ShadowAlertDialog;

public class ScreensTest extends User {
  @Before
  public void start() {
    launch();
  }

  @Test
  public void anImportedModelSurvivesABadImportAndARestart() throws Exception {
    assertEquals("No model yet", read(R.id.headline));
    photograph(screen.get(), "empty");
    tap(R.id.primary);
    pick("classifier.zip");
    importBundle("classifier/golden.png");
    assertTrue(read(R.id.detail), read(R.id.detail).contains("not a leafedge bundle"));
    photograph(screen.get(), "problem");
    assertEquals(1, new File(app.getFilesDir(), "models").list().length);
    assertEquals("classifier", new ModelStore(app, platform).open().bundle.name);
    importBundle("doubter.zip");
    assertEquals(1, new File(app.getFilesDir(), "models").list().length);
    assertEquals("doubter", app.session().bundle.name);
  }

  @Test
  public void aPhotoGetsPythonsAnswerForTheChosenCropAndKeepsItThroughARotation() throws Exception {
    importBundle("classifier.zip");
    chooseCrop(2);
    assertEquals("Bean", read(R.id.crop));
    Vectors.Photo photo = Vectors.photos("classifier", "orientation 6").get(1);
    diagnose(photo);
    Vectors.assertAnswer("", photo.answer, app.session().finding.answer, 1e-6);
    String name = photo.answer.label.replace("bean/", "Bean: ").replace('_', ' ');
    assertEquals(name, read(R.id.headline));
    photograph(screen.get(), "ok");
    RuntimeEnvironment.setQualifiers("w720dp-h360dp-land-xhdpi");
    screen.configurationChange().visible();
    settle();
    assertEquals(name, read(R.id.headline));
    photograph(screen.get(), "landscape");
    tap(R.id.primary);
    assertEquals("No camera", read(R.id.headline));
  }

  @Test
  public void backLeavesThePhotoAndThenTheApp() throws Exception {
    importBundle("doubter.zip");
    diagnose(Vectors.photos("doubter", "grey").get(0));
    goBack();
    assertEquals("No camera", read(R.id.headline));
    assertEquals(false, screen.get().isFinishing());
    goBack();
    assertTrue(screen.get().isFinishing());
  }

  @Test
  public void doubtsNeverNameADiseaseInLargeType() throws Exception {
    importBundle("doubter.zip");
    diagnose(Vectors.photos("doubter", "grey").get(0));
    assertEquals("Not sure", read(R.id.headline));
    assertTrue(read(R.id.detail).contains("Only a guess: Bean"));
    assertTrue(screen.get().findViewById(R.id.demonstration).isShown());
    photograph(screen.get(), "unsure");
    diagnose(Vectors.photos("doubter", "png, dark").get(0));
    assertEquals("Take it again", read(R.id.headline));
    assertEquals("Too dark. Find more light.", read(R.id.detail));
    tap(R.id.gallery);
    pick("doubter.zip");
    assertTrue(read(R.id.detail).contains("not an image"));
  }

  @Test
  public void anUnprovenHealthyAnswerSaysToCheckThePlant() throws Exception {
    importBundle("cautious.zip");
    List<Vectors.Photo> photos = Vectors.photos("cautious", "");
    photos.removeIf(each -> each.crop != null || each.answer.reason != Reason.HEALTHY_UNPROVEN);
    diagnose(photos.get(0));
    assertEquals("Not sure", read(R.id.headline));
    assertTrue(read(R.id.detail), read(R.id.detail).contains("Check the plant yourself."));
    photograph(screen.get(), "unproven");
  }

  @Test
  public void anAdaptedModelsNewCropCanBeChosenAndDiagnosedFromSeveralLeaves() throws Exception {
    importBundle("adapted-hilead.zip");
    chooseCrop(3);
    assertEquals("Coffee", read(R.id.crop));
    List<Vectors.Photo> photos = Vectors.photos("adapted-hilead", "png of coffee/rust");
    photos.removeIf(each -> !"coffee".equals(each.crop));
    diagnose(photos.get(0));
    Vectors.assertAnswer("", photos.get(0).answer, app.session().finding.answer, 1e-6);
    tap(R.id.primary);
    tap(R.id.guide);
    for (int leaf = 0; leaf < Session.GUIDED_LEAVES; leaf++) diagnose(photos.get(leaf % 2));
    assertEquals("Coffee: rust", read(R.id.headline));
    assertTrue(read(R.id.detail).contains("From 3 leaves"));
  }

  @Test
  public void aGuidedDiagnosisTakesThreeGoodLeavesAndSaysWhenTheyDisagree() throws Exception {
    importBundle("classifier.zip");
    List<Vectors.Photo> sure =
        Vectors.photos("classifier", "").stream()
            .filter(each -> each.crop == null && each.answer.status == Status.OK)
            .collect(toList());
    Vectors.Photo first = sure.get(0);
    sure.removeIf(each -> each.answer.label.equals(first.answer.label));
    tap(R.id.guide);
    diagnose(first);
    diagnose(Vectors.photos("classifier", "png, dark").get(0));
    assertEquals("Take it again", read(R.id.headline));
    tap(R.id.primary);
    assertEquals("Leaf 2 of 3", read(R.id.headline));
    photograph(screen.get(), "guided");
    diagnose(first);
    diagnose(sure.get(0));
    assertEquals("Not sure", read(R.id.headline));
    assertTrue(read(R.id.detail).matches("(?s)The leaves disagree.*From 3 leaves"));
    assertEquals(1, app.session().history.read().size());
  }

  @Test
  public void aDetectorsBoxesAreDrawnWhereTheyLie() throws Exception {
    importBundle("detector.zip");
    assertFalse(screen.get().findViewById(R.id.guide).isShown());
    Vectors.Photo photo = Vectors.photos("detector", "orientation 6").get(0);
    diagnose(photo);
    assertEquals(photo.answer.boxes.length + " found", read(R.id.headline));
    photograph(screen.get(), "boxes");
    View overlay = screen.get().findViewById(R.id.overlay);
    Bitmap drawn =
        Bitmap.createBitmap(overlay.getWidth(), overlay.getHeight(), Bitmap.Config.ARGB_8888);
    overlay.draw(new Canvas(drawn));
    Boxes boxes = app.session().finding.answer.boxes();
    double scale = (drawn.getWidth() - 1.0) / app.session().finding.width;
    assertNotEquals(
        0, drawn.getPixel((int) (boxes.right(0) * scale), (int) (boxes.bottom(0) * scale)));
  }

  @Test
  public void theHistoryListsDiagnosesAndDeletesOne() throws Exception {
    importBundle("classifier.zip");
    diagnose(Vectors.photos("classifier", "grey").get(0));
    importBundle("doubter.zip");
    diagnose(Vectors.photos("doubter", "webp").get(0));
    File folder = new File(app.getFilesDir(), "history");
    Files.write(new File(folder, "1.json").toPath(), "{\"time".getBytes());
    HistoryActivity history = Robolectric.buildActivity(HistoryActivity.class).setup().get();
    settle();
    ListView list = history.findViewById(R.id.entries);
    assertEquals(2, list.getCount());
    photograph(history, "history");
    shadowOf(list).performItemClick(0);
    ShadowAlertDialog.getLatestAlertDialog().getButton(AlertDialog.BUTTON_POSITIVE).performClick();
    settle();
    assertEquals("classifier", app.session().history.read().get(0).model);
    assertEquals("one entry's two files, and the damaged one", 3, folder.list().length);
  }
}
