<?xml version="1.0" encoding="utf-8"?>
<FrameLayout xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:background="@android:color/black">
  <org.leafedge.app.Stage
      android:id="@+id/stage"
      android:layout_width="match_parent"
      android:layout_height="match_parent"
      android:layout_gravity="center">
    <!-- Unlike a TextureView, it turns the camera's picture with the screen by itself. -->
    <SurfaceView
        android:id="@+id/preview"
        android:layout_width="match_parent"
        android:layout_height="match_parent" />
    <ImageView
        android:id="@+id/photo"
        android:layout_width="match_parent"
        android:layout_height="match_parent"
        android:background="@android:color/black"
        android:contentDescription="@string/picture"
        android:scaleType="fitXY" />
    <org.leafedge.app.Overlay
        android:id="@+id/overlay"
        android:layout_width="match_parent"
        android:layout_height="match_parent" />
  </org.leafedge.app.Stage>
</FrameLayout>
