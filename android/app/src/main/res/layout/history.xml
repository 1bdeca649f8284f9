<?xml version="1.0" encoding="utf-8"?>
<FrameLayout xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:fitsSystemWindows="true">
  <ListView
      android:id="@+id/entries"
      android:layout_width="match_parent"
      android:layout_height="match_parent" />
  <TextView
      android:id="@+id/empty"
      style="@style/Text"
      android:paddingVertical="24dp"
      android:text="@string/history_empty"
      android:visibility="gone" />
</FrameLayout>
