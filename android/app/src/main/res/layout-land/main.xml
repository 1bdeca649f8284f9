<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:baselineAligned="false"
    android:fitsSystemWindows="true">
  <include
      layout="@layout/picture"
      android:layout_width="0dp"
      android:layout_height="match_parent"
      android:layout_weight="2" />
  <include
      layout="@layout/panel"
      android:layout_width="0dp"
      android:layout_height="match_parent"
      android:layout_weight="3" />
</LinearLayout>
