<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="wrap_content"
    android:paddingStart="12dp"
    android:paddingVertical="12dp">
  <ImageView
      android:id="@+id/photo"
      android:layout_width="96dp"
      android:layout_height="96dp"
      android:contentDescription="@string/picture"
      android:scaleType="centerCrop" />
  <LinearLayout
      android:layout_width="match_parent"
      android:layout_height="wrap_content"
      android:orientation="vertical">
    <TextView android:id="@+id/demonstration" style="@style/Text.Warning" />
    <TextView
        android:id="@+id/headline"
        style="@style/Text"
        android:textSize="22sp"
        android:textStyle="bold" />
    <TextView android:id="@+id/detail" style="@style/Text" android:textSize="18sp" />
    <TextView android:id="@+id/origin" style="@style/Text" android:textSize="@dimen/caption" />
  </LinearLayout>
</LinearLayout>
