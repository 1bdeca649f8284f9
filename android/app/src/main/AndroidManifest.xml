<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
  <!-- The only permission. Without INTERNET, no photo can leave the phone through this app. -->
  <uses-permission android:name="android.permission.CAMERA" />
  <uses-feature android:name="android.hardware.camera" android:required="false" />
  <uses-feature android:name="android.hardware.camera.autofocus" android:required="false" />

  <instrumentation android:name=".BenchRunner" android:targetPackage="org.leafedge.app" />

  <application
      android:name=".LeafApp"
      android:allowBackup="false"
      android:icon="@mipmap/icon"
      android:label="@string/app"
      android:largeHeap="true"
      android:supportsRtl="true"
      android:theme="@style/Sunlight">
    <activity android:name=".MainActivity" android:exported="true">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>
    <activity
        android:name=".HistoryActivity"
        android:exported="false"
        android:label="@string/history"
        android:parentActivityName=".MainActivity" />
  </application>
</manifest>
