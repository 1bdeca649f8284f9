#!/usr/bin/env bash
# Builds and tests the app without Gradle or the Android SDK. README.md says what it needs.
#   check.sh            every step below, in order
#   check.sh STEP...    only those; each needs the ones before it to have run
set -euo pipefail
cd "$(dirname "$0")"

PYTHON=${PYTHON:-python3}
FRAMEWORK_RES=${FRAMEWORK_RES:-/usr/share/android-framework-res/framework-res.apk}
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/leafedge-android
JARS=$CACHE/$(sha256sum check.pom.xml | cut -c1-12)
OUT=$PWD/build/check
APK=$OUT/leafedge-debug.apk
APP=org.leafedge.app
# These runs are too short for the optimising compiler to pay for itself.
QUICK=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)

setting() { sed -n "s/^ *$1 = \"\?\([^\"]*\)\"\?$/\1/p" app/build.gradle; }
sources() { find "$@" -name '*.java'; }
path() { local IFS=:; echo "$*"; }
javac8() { javac "${QUICK[@]/#/-J}" --release 8 -encoding UTF-8 -proc:none "$@"; }

fetch() {
  for tool in chromium mvn javac aapt2 zipalign apksigner zip unzip; do
    command -v $tool >/dev/null || { echo "$tool is missing: see android/README.md" >&2; exit 2; }
  done
  [ -e "$JARS/complete" ] && return
  local mvn=(mvn --batch-mode --quiet --strict-checksums --file check.pom.xml)
  "${mvn[@]}" dependency:copy -DoutputDirectory="$JARS"
  "${mvn[@]}" dependency:copy-dependencies -DoutputDirectory="$JARS/test"
  for aar in "$JARS"/*.aar; do unzip -qo "$aar" -d "${aar%-*}"; done
  touch "$JARS/complete"
}

compile() {
  rm -rf "$OUT"
  mkdir -p "$OUT"/{app,tests,generated}
  local libraries
  libraries=$(path "$JARS"/tensorflow-lite*/classes.jar "$JARS"/android-all-15*.jar)
  "$PYTHON" write_page.py "$OUT/page"

  sed "s/<manifest /<manifest package=\"$APP\" /" app/src/main/AndroidManifest.xml \
    >"$OUT/AndroidManifest.xml"
  aapt2 compile --dir app/src/main/res -o "$OUT/resources.zip"
  aapt2 link "$OUT/resources.zip" -I "$FRAMEWORK_RES" --manifest "$OUT/AndroidManifest.xml" \
    --min-sdk-version "$(setting minSdk)" --target-sdk-version "$(setting targetSdk)" \
    --version-code "$(setting versionCode)" --version-name "$(setting versionName)" \
    -A "$OUT/page" --java "$OUT/generated" -o "$OUT/resources.apk"
  javac8 -Xlint:all,-options,-classfile -Werror -d "$OUT/app" -cp "$libraries" \
    $(sources app/src/main) "$OUT/generated/${APP//.//}/R.java"

  local classes
  classes=$(path "$OUT"/{app,tests} "$JARS"/test/*.jar \
    "$JARS"/{monitor,espresso-idling-resource}/classes.jar "$libraries")
  javac8 -Xlint:none -nowarn -d "$OUT/tests" -cp "$classes" $(sources app/src/test)
  mkdir -p "$OUT/tests/com/android/tools"
  cat >"$OUT/tests/com/android/tools/test_config.properties" <<END
android_custom_package=$APP
android_merged_manifest=$OUT/AndroidManifest.xml
android_resource_apk=$OUT/resources.apk
END
  printf '"%s"\n' "${QUICK[@]}" -cp "$classes" --add-opens=java.base/{java.io,java.lang}=ALL-UNNAMED \
    -Djava.util.concurrent.ForkJoinPool.common.parallelism=2 \
    -Drobolectric.offline=true "-Drobolectric.dependency.dir=$JARS" \
    "-Dleafedge.python=$PYTHON" "-Dleafedge.pipe=$PWD/../tests/android/litert_pipe.py" \
    >"$OUT/java.args"
}

# The page in Chromium, with the app's Java under Robolectric.
tests() {
  (cd .. && LEAFEDGE_ANDROID_COMPILED=1 "$PYTHON" -m pytest -q -m full tests/android \
    -k "not plantdoc and not rfdetr")
}

apk() {
  local stage=$OUT/apk key=$CACHE/debug.keystore
  rm -rf "$stage"
  mkdir -p "$stage"
  java "${QUICK[@]}" -cp "$(path "$JARS"/r8-*.jar)" com.android.tools.r8.D8 --output "$stage" \
    --min-api "$(setting minSdk)" --lib "$JARS"/android-all-15*.jar \
    --lib "$(dirname "$(dirname "$(readlink -f "$(command -v javac)")")")" \
    "$JARS"/tensorflow-lite*/classes.jar $(find build/check/app -name '*.class')
  cp -r "$JARS/tensorflow-lite/jni" "$stage/lib"
  cp "$OUT/resources.apk" "$OUT/unsigned.apk"
  (cd "$stage" && zip -qr "$OUT/unsigned.apk" .)
  zipalign -f 4 "$OUT/unsigned.apk" "$APK"
  [ -e "$key" ] || keytool -genkeypair -keystore "$key" -storepass android -alias key \
    -keyalg RSA -validity 10000 -dname "CN=Android Debug" 2>/dev/null
  apksigner sign --ks "$key" --ks-pass pass:android "$APK"
  apksigner verify "$APK"
  local permissions
  permissions=$(aapt2 dump permissions "$APK" | grep -o 'android\.permission\.[A-Z_]*')
  [ "$permissions" = android.permission.CAMERA ] || { echo "It asks for $permissions" >&2; exit 1; }
  echo "Built $APK"
}

[ $# -gt 0 ] || set -- fetch compile tests apk
for step in "$@"; do
  case $step in
    fetch | compile | tests | apk) echo "android: $step"; "$step" ;;
    *) echo "check.sh has no step $step" >&2; exit 2 ;;
  esac
done
