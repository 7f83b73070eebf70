"""Object detection with a YOLO model that Ultralytics' tools exported to ONNX."""
