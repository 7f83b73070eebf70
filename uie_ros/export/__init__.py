"""`uie export`: a model as ONNX, in standard operators only."""
