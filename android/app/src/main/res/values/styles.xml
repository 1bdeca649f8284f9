<?xml version="1.0" encoding="utf-8"?>
<resources>
  <color name="leaf">#14532d</color>

  <!-- The window shows only behind the system's bars. -->
  <style name="Shell" parent="android:Theme.Material.Light.NoActionBar">
    <item name="android:colorPrimaryDark">@color/leaf</item>
    <item name="android:colorAccent">@color/leaf</item>
    <item name="android:windowBackground">@color/leaf</item>
  </style>
</resources>
