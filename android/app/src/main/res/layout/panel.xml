<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:orientation="vertical">
  <ScrollView
      android:layout_width="match_parent"
      android:layout_height="0dp"
      android:layout_weight="1"
      android:fadeScrollbars="false">
    <LinearLayout
        android:layout_width="match_parent"
        android:layout_height="wrap_content"
        android:orientation="vertical">
      <TextView android:id="@+id/demonstration" style="@style/Text.Warning" />
      <TextView
          android:id="@+id/headline"
          style="@style/Text"
          android:accessibilityLiveRegion="polite"
          android:paddingVertical="4dp"
          android:textColor="@android:color/white"
          android:textSize="28sp"
          android:textStyle="bold" />
      <TextView android:id="@+id/detail" style="@style/Text" android:paddingVertical="4dp" />
    </LinearLayout>
  </ScrollView>
  <LinearLayout
      android:layout_width="match_parent"
      android:layout_height="wrap_content"
      android:baselineAligned="false">
    <Button android:id="@+id/crop" style="@style/Choice" />
    <Button android:id="@+id/gallery" style="@style/Choice" />
    <Button android:id="@+id/guide" style="@style/Choice" />
  </LinearLayout>
  <Button
      android:id="@+id/primary"
      style="@android:style/Widget.Material.Button.Colored"
      android:layout_width="match_parent"
      android:layout_height="wrap_content"
      android:minHeight="64dp"
      android:textAllCaps="false"
      android:textSize="24sp" />
</LinearLayout>
