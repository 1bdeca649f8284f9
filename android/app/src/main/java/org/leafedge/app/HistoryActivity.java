package org.leafedge.app;

import android.app.Activity;
import android.app.AlertDialog;
import android.graphics.BitmapFactory;
import android.os.Bundle;
import android.view.View;
import android.view.ViewGroup;
import android.widget.ArrayAdapter;
import android.widget.ImageView;
import android.widget.ListView;
import android.widget.TextView;
import java.text.DateFormat;
import java.util.List;

/** Lists past diagnoses, and deletes one on request. */
public final class HistoryActivity extends Activity {
  private final DateFormat dates =
      DateFormat.getDateTimeInstance(DateFormat.MEDIUM, DateFormat.SHORT);
  private ArrayAdapter<History.Entry> entries;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    setContentView(R.layout.history);
    entries =
        new ArrayAdapter<History.Entry>(this, R.layout.history_entry, R.id.headline) {
          @Override
          public View getView(int position, View reused, ViewGroup parent) {
            return show(getItem(position), super.getView(position, reused, parent));
          }
        };
    ListView list = findViewById(R.id.entries);
    list.setAdapter(entries);
    list.setOnItemClickListener((parent, view, at, id) -> offerToDelete(entries.getItem(at)));
    Session session = ((LeafApp) getApplication()).session();
    session.worker.post(
        () -> {
          List<History.Entry> found = session.history.read();
          runOnUiThread(
              () -> {
                entries.addAll(found);
                list.setEmptyView(findViewById(R.id.empty));
              });
        });
  }

  private View show(History.Entry entry, View row) {
    TextView headline = row.findViewById(R.id.headline);
    headline.setText(entry.headline);
    headline.setTextColor(getColor(Wording.colourOf(entry.status)));
    row.<TextView>findViewById(R.id.detail).setText(entry.detail);
    String origin = getString(R.string.history_origin, dates.format(entry.time), entry.model);
    row.<TextView>findViewById(R.id.origin).setText(origin);
    row.findViewById(R.id.demonstration)
        .setVisibility(entry.isDemonstration ? View.VISIBLE : View.GONE);
    row.<ImageView>findViewById(R.id.photo)
        .setImageBitmap(BitmapFactory.decodeFile(entry.photo.getPath()));
    return row;
  }

  private void offerToDelete(History.Entry entry) {
    new AlertDialog.Builder(this)
        .setMessage(R.string.history_delete_question)
        .setNegativeButton(R.string.keep, null)
        .setPositiveButton(
            R.string.delete,
            (dialog, button) -> {
              entry.delete();
              entries.remove(entry);
            })
        .show();
  }
}
