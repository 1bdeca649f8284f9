"""The one decoder and the one resize, shared by training, the export gate and the device."""
