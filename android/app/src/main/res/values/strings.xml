<?xml version="1.0" encoding="utf-8"?>
<!-- All other texts are the page's, in export/web/app/languages. -->
<resources>
  <string name="app" translatable="false">leafedge</string>
  <string name="camera_refused">Allow the camera in the app’s settings, or choose a photo from the gallery.</string>
  <string name="no_app">This phone has no app that can do that.</string>
</resources>
