<?xml version="1.0" encoding="utf-8"?>
<menu xmlns:android="http://schemas.android.com/apk/res/android">
  <item android:id="@+id/history" android:showAsAction="ifRoom" android:title="@string/history" />
  <item android:id="@+id/import_bundle" android:title="@string/import_bundle" />
</menu>
