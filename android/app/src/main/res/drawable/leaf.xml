<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="108dp"
    android:height="108dp"
    android:viewportWidth="108"
    android:viewportHeight="108">
  <path android:fillColor="#fff" android:pathData="M38,70C30,48 46,34 74,34C74,62 60,78 38,70z" />
  <path android:pathData="M40,68L62,46" android:strokeColor="@color/leaf" android:strokeWidth="2" />
</vector>
