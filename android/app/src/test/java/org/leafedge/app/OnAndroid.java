package org.leafedge.app;

import org.junit.runner.RunWith;
import org.leafedge.core.Platform;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.annotation.Config;
import org.robolectric.annotation.ConscryptMode;
import org.robolectric.annotation.GraphicsMode;

/** The oldest Android that the app supports and the newest that JDK 17 runs, on a small screen. */
@RunWith(RobolectricTestRunner.class)
@Config(
    application = TestApp.class,
    sdk = {26, 35},
    qualifiers = "w360dp-h720dp-port-xhdpi",
    shadows = FakeReader.class)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
@ConscryptMode(ConscryptMode.Mode.OFF)
public abstract class OnAndroid {
  final TestApp app = (TestApp) RuntimeEnvironment.getApplication();
  final Platform platform = app.platform();
}
