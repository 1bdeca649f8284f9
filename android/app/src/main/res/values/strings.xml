<?xml version="1.0" encoding="utf-8"?>
<resources>
  <string name="app" translatable="false">leafedge</string>

  <!-- Buttons -->
  <string name="import_bundle">Import model</string>
  <string name="history">History</string>
  <string name="take_photo">Take photo</string>
  <string name="pick_photo">Choose photo</string>
  <string name="gallery">Gallery</string>
  <string name="guide">Several leaves</string>
  <string name="stop">Stop</string>
  <string name="go_on">Continue</string>
  <string name="try_again">Try again</string>
  <string name="allow_camera">Allow camera</string>
  <string name="open_settings">Open settings</string>
  <string name="any_crop">Any crop</string>
  <string name="which_crop">Which crop grows here?</string>
  <string name="keep">Keep</string>
  <string name="delete">Delete</string>

  <!-- Guidance -->
  <string name="working">Working…</string>
  <string name="no_model">No model yet</string>
  <string name="no_model_detail">Import the model’s zip file. After that, the app works without a network.</string>
  <string name="aim">Point at a leaf</string>
  <string name="aim_detail">Come close, and hold still.</string>
  <string name="guide_leaf">Leaf %1$d of %2$d</string>
  <string name="guide_first">Photograph the leaf that looks worst.</string>
  <string name="guide_next">Now another leaf of the same plant.</string>
  <string name="demonstration">Demonstration model. Do not act on its answers.</string>
  <string name="picture">The photo that was diagnosed</string>

  <!-- Answers. To translate a crop or a disease, add a string such as name_late_blight. -->
  <string name="label">%1$s: %2$s</string>
  <string name="name_healthy">healthy</string>
  <string name="confidence">Confidence %1$s</string>
  <string name="unsure">Not sure</string>
  <string name="best_guess">Only a guess: %1$s</string>
  <string name="retake">Take it again</string>
  <string name="cannot_see">Cannot see well</string>
  <string name="nothing_found">Nothing found</string>
  <string name="count">%1$d × %2$s</string>
  <plurals name="found">
    <item quantity="one">%d found</item>
    <item quantity="other">%d found</item>
  </plurals>
  <plurals name="from_leaves">
    <item quantity="one">From %d leaf</item>
    <item quantity="other">From %d leaves</item>
  </plurals>
  <string name="reason_dark">Too dark. Find more light.</string>
  <string name="reason_blank">The picture is blank. Point at a leaf.</string>
  <string name="reason_blurred">Blurred. Hold still, or move back a little.</string>
  <string name="reason_not_adapted">The model has never been to this place, so do not act on its guess. It must be adapted to your photos first.</string>
  <string name="reason_unlike_site">This looks unlike the photos from the place that the model learned.</string>
  <string name="reason_unfamiliar">This looks unlike the leaves that the model knows.</string>
  <string name="reason_one_class">The model knows only one condition of this crop.</string>
  <string name="reason_no_healthy_class">The model has never seen this crop healthy.</string>
  <string name="reason_never_sure">This model is not known to be accurate enough.</string>
  <string name="reason_healthy_unproven">This model can mistake a sick leaf of this crop for a healthy one. Check the plant yourself.</string>
  <string name="reason_low_confidence">The signs are unclear. Try another leaf.</string>
  <string name="reason_leaves_disagree">The leaves disagree. Look at each one alone.</string>
  <string name="reason_not_steady">Hold still for a moment.</string>

  <!-- Problems. %1$s is a technical detail in English. -->
  <string name="problem">That did not work</string>
  <string name="problem_import">The model was not imported. %1$s</string>
  <string name="problem_model">The model cannot run. Import it again. %1$s</string>
  <string name="problem_photo">The photo was not diagnosed. %1$s</string>
  <string name="problem_history">Not saved to the history. %1$s</string>
  <string name="problem_no_picker">This phone has no app that picks files.</string>
  <string name="no_camera">No camera</string>
  <string name="camera_not_allowed">Allow the camera, or choose a photo from the gallery.</string>
  <string name="camera_in_settings">The camera is blocked for this app. You can allow it in the settings, under Permissions.</string>
  <string name="camera_lost">The camera stopped. Close other apps that use it.</string>
  <string name="camera_missing">This device has no back camera.</string>

  <string name="history_empty">Photos that you diagnose appear here.</string>
  <string name="history_origin">%1$s, by %2$s</string>
  <string name="history_delete_question">Delete this diagnosis?</string>
</resources>
