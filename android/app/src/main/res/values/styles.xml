<?xml version="1.0" encoding="utf-8"?>
<resources>
  <!-- Each has a contrast of 7 to 1 or more with white. A sure answer is not green, because it may be a disease. -->
  <color name="ok">#0d47a1</color>
  <color name="unsure">#7a4500</color>
  <color name="retake">#a31515</color>
  <color name="plain">#263238</color>
  <color name="leaf">#1b5e20</color>
  <color name="warning">#ffd600</color>

  <dimen name="caption">16sp</dimen>

  <style name="Sunlight" parent="android:Theme.Material.Light.DarkActionBar">
    <item name="android:colorPrimary">@color/leaf</item>
    <item name="android:colorPrimaryDark">@color/leaf</item>
    <item name="android:colorAccent">@color/leaf</item>
    <item name="android:windowBackground">@android:color/white</item>
  </style>

  <style name="Text">
    <item name="android:layout_width">match_parent</item>
    <item name="android:layout_height">wrap_content</item>
    <item name="android:paddingHorizontal">12dp</item>
    <item name="android:textColor">@android:color/black</item>
    <item name="android:textSize">20sp</item>
  </style>

  <style name="Text.Warning">
    <item name="android:background">@color/warning</item>
    <item name="android:text">@string/demonstration</item>
    <item name="android:textSize">@dimen/caption</item>
    <item name="android:visibility">gone</item>
  </style>

  <style name="Choice" parent="android:Widget.Material.Button">
    <item name="android:layout_width">0dp</item>
    <item name="android:layout_height">match_parent</item>
    <item name="android:layout_weight">1</item>
    <item name="android:minHeight">64dp</item>
    <item name="android:textAllCaps">false</item>
    <item name="android:textSize">18sp</item>
  </style>
</resources>
