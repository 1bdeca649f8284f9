package org.leafedge.app;

import android.content.ContentProvider;
import android.content.ContentValues;
import android.content.Context;
import android.database.Cursor;
import android.database.MatrixCursor;
import android.net.Uri;
import android.os.ParcelFileDescriptor;
import android.provider.OpenableColumns;
import java.io.File;
import java.io.FileNotFoundException;

/** Private photo files for the camera app and the WebView, so that storage needs no permission. */
public final class CameraFiles extends ContentProvider {
  /** The history has its own copies. */
  static void clear(Context context) {
    Folders.delete(folder(context));
  }

  static Uri next(Context context) {
    folder(context).mkdirs();
    String authority = context.getPackageName() + ".camera";
    return Uri.parse("content://" + authority + "/" + System.nanoTime() + ".jpg");
  }

  private static File folder(Context context) {
    return new File(context.getCacheDir(), "camera");
  }

  private File fileOf(Uri uri) {
    return new File(folder(getContext()), new File(uri.getPath()).getName());
  }

  @Override
  public boolean onCreate() {
    return true;
  }

  @Override
  public String getType(Uri uri) {
    return "image/jpeg";
  }

  @Override
  public ParcelFileDescriptor openFile(Uri uri, String mode) throws FileNotFoundException {
    return ParcelFileDescriptor.open(fileOf(uri), ParcelFileDescriptor.parseMode(mode));
  }

  /** The WebView asks for the file's name. Columns that were not asked for are left out. */
  @Override
  public Cursor query(Uri uri, String[] columns, String where, String[] values, String order) {
    String[] known = {OpenableColumns.DISPLAY_NAME, OpenableColumns.SIZE};
    MatrixCursor cursor = new MatrixCursor(columns == null ? known : columns);
    cursor.newRow().add(known[0], fileOf(uri).getName()).add(known[1], fileOf(uri).length());
    return cursor;
  }

  @Override
  public Uri insert(Uri uri, ContentValues values) {
    return null;
  }

  @Override
  public int update(Uri uri, ContentValues values, String where, String[] arguments) {
    return 0;
  }

  @Override
  public int delete(Uri uri, String where, String[] arguments) {
    return 0;
  }
}
