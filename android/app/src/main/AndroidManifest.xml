<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
  <!-- The only permission. Without INTERNET, no photo can leave the phone through this app. -->
  <uses-permission android:name="android.permission.CAMERA" />
  <uses-feature android:name="android.hardware.camera" android:required="false" />
  <uses-feature android:name="android.hardware.camera.autofocus" android:required="false" />

  <instrumentation android:name=".BenchRunner" android:targetPackage="org.leafedge.app" />

  <application
      android:allowBackup="false"
      android:icon="@mipmap/icon"
      android:label="@string/app"
      android:supportsRtl="true"
      android:theme="@style/Shell">
    <!-- The WebView would otherwise report its use to Google, and look addresses up there. -->
    <meta-data android:name="android.webkit.WebView.MetricsOptOut" android:value="true" />
    <meta-data android:name="android.webkit.WebView.EnableSafeBrowsing" android:value="false" />

    <!-- A new activity would load the page and its model again. -->
    <activity
        android:name=".MainActivity"
        android:configChanges="keyboard|keyboardHidden|navigation|orientation|screenLayout|screenSize|smallestScreenSize|uiMode"
        android:exported="true"
        android:launchMode="singleTask"
        android:windowSoftInputMode="adjustResize">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>
    <provider
        android:name=".CameraFiles"
        android:authorities="org.leafedge.app.camera"
        android:exported="false"
        android:grantUriPermissions="true" />
  </application>
</manifest>
