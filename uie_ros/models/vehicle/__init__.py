"""The stages that the `vehicle` size puts around either architecture, for lamps, murk, borders and overlays.

Unlike the architectures, these stages work on channels-first planes of shape (batch, channels, rows, columns), on
which ONNX Runtime is fastest.
"""
