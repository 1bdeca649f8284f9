"""GStreamer's RTSP server on loopback, for the system's Python. Prints its port."""

import importlib

import gi

gi.require_versions({"Gst": "1.0", "GstRtspServer": "1.0"})
GLib, Gst, Rtsp = (
    importlib.import_module(f"gi.repository.{name}") for name in ("GLib", "Gst", "GstRtspServer")
)

Gst.init(None)
factory = Rtsp.RTSPMediaFactory()
factory.set_launch(
    "( videotestsrc is-live=true pattern=pinwheel foreground-color=0xffff0000 horizontal-speed=1 "
    "! video/x-raw,width=96,height=64,framerate=15/1,format=I420 "
    "! vp8enc deadline=1 keyframe-max-dist=15 ! rtpvp8pay name=pay0 )"
)
token, permissions, auth = Rtsp.RTSPToken(), Rtsp.RTSPPermissions(), Rtsp.RTSPAuth()
token.set_string("media.factory.role", "user")
auth.add_basic(Rtsp.RTSPAuth.make_basic("scout", "s3@cret"), token)
for right in ("access", "construct"):
    permissions.add_permission_for_role("user", f"media.factory.{right}", True)
factory.set_permissions(permissions)
server = Rtsp.RTSPServer(address="127.0.0.1", service="0")
server.set_auth(auth)
server.get_mount_points().add_factory("/cam", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
